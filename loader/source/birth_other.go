//go:build unix && !linux

package source

func birthTime(string) int64 { return 0 }
