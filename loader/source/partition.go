package source

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Partition is a folder named key=value, as Hive, Spark and DuckDB write them.
type Partition struct{ Folder, Key, Value string }

var partitionFolder = regexp.MustCompile(`^([\pL_][\pL\pN_.-]*)=([^=\\]+)$`)

// PartitionsOf returns those in a file's name, the outermost first. Of two with one key the inner counts.
func PartitionsOf(name string) (partitions []Partition) {
	if !strings.Contains(name, "=") {
		return nil
	}
	for folder := range strings.SplitSeq(path.Dir(filepath.ToSlash(name)), "/") {
		parts := partitionFolder.FindStringSubmatch(folder)
		if parts == nil || !utf8.ValidString(folder) {
			continue
		}
		partitions = slices.DeleteFunc(partitions, func(outer Partition) bool { return outer.Key == parts[1] })
		partitions = append(partitions, Partition{Folder: folder, Key: parts[1], Value: percentDecoded(parts[2])})
	}
	return partitions
}

// AreInOtherPartitions reports whether two files' folders give one key different values.
func AreInOtherPartitions(a, b string) bool {
	others := PartitionsOf(b)
	return slices.ContainsFunc(PartitionsOf(a), func(p Partition) bool {
		return slices.ContainsFunc(others, func(other Partition) bool { return other.Key == p.Key && other.Value != p.Value })
	})
}
