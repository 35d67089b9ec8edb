package rejects

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/docload/docload/loader/format"
)

// Allocations stand in for time, as they do not depend on the machine.
func TestRejectCostsTheSameInAFullFolder(t *testing.T) {
	const earlierFiles = 2000
	dir := t.TempDir()
	for i := range earlierFiles {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("a-rejects.old%d.x.json.reasons", i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	store, files := NewStore(dir), 0
	allocations := testing.AllocsPerRun(5, func() {
		files++
		origin := Origin{Name: "a.json", Attempt: fmt.Sprint(files), Layout: &format.Layout{Extension: ".json"}}
		if err := errors.Join(store.Save(origin, Reject{Data: []byte("broken")}), store.Finish(origin.Attempt)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > earlierFiles/4 {
		t.Errorf("a file's first reject took %g allocations", allocations)
	}
}
