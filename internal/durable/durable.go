// Package durable makes changes to folders survive a crash of the machine.
package durable

import (
	"errors"
	"os"
	"runtime"
)

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot open a folder for that, and journals the names itself
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
