package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
)

// TestReadmeCommands runs each docload command of the README in a shell, against throwaway servers.
func TestReadmeCommands(t *testing.T) {
	u, project := onMongo(t), testdb.Firestore(t)
	readme, err := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	u.ok(err)
	u.ok(os.CopyFS(u.path("examples"), os.DirFS(filepath.Join(testenv.Root(), "examples"))))
	local := strings.NewReplacer("\\\n", "", "mongodb://127.0.0.1/shelter", u.db.URL, "firestore://my-project", project.URL)
	commands := regexp.MustCompile(`(?m)^docload [a-z]+ .*$`).FindAllString(local.Replace(string(readme)), -1)
	for _, command := range append(commands, "MONGODB_URL="+u.db.URL+" docload load --config examples/job.yaml") {
		if !strings.Contains(command, " --") {
			continue // a sentence
		}
		shell := exec.CommandContext(t.Context(), "sh", "-c", command)
		shell.Dir, shell.Env = u.dir, append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		if output, err := shell.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}
	if u.db.Count() != 300 || project.Count() != 300 || len(u.db.Dump("typed_pets")) != 300 {
		t.Errorf("%d commands stored %d and %d pets", len(commands), u.db.Count(), project.Count())
	}
}
