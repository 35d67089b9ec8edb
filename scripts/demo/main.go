// Command demo builds docload, loads the sample files into a throwaway mongod, and cleans up.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/docload/docload/internal/testenv"
)

func main() {
	if err := demo(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func demo() error {
	dir, err := os.MkdirTemp("", "docload-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer testenv.StopAll()
	fmt.Println("Building docload and starting a throwaway mongod…")
	binary, err := testenv.Build(dir)
	if err != nil {
		return err
	}
	server, err := testenv.StartMongod()
	if err != nil {
		return err
	}
	pets := " mongodb://" + server.Address + "/shelter --collection pets"
	for _, step := range [][2]string{
		{"Load three indexed, compressed files.", "load 'examples/data/pets_{index}.json.gz' --id animalID --to" + pets},
		{"The same command again has nothing to do.", "load 'examples/data/pets_{index}.json.gz' --id animalID --to" + pets},
		{"Rerun one file: it is compared, and nothing is written.",
			"load 'examples/data/pets_{index}.json.gz' --index 2 --force --id animalID --to" + pets},
		{"The history is in the database.", "status --to" + pets},
		{"So are the pets.", "export --limit 3 --select name,species,address.city --from" + pets},
	} {
		fmt.Printf("\n# %s\n$ docload %s\n", step[0], step[1])
		run := exec.Command(binary, strings.Fields(strings.ReplaceAll(step[1], "'", ""))...)
		run.Dir = testenv.Root()
		run.Stdout = os.Stdout
		run.Stderr = os.Stdout
		if err := run.Run(); err != nil {
			return err
		}
	}
	return nil
}
