package loader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/mongodb"
)

// url names a throwaway database, in place of yours.
func url() string {
	server, err := testenv.Mongod()
	if err != nil {
		log.Fatal(err)
	}
	return "mongodb://" + server.Address + "/shelter"
}

// Load from Go.
func ExampleRun() {
	ctx := context.Background()
	target, err := mongodb.Open(url(), "pets")
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close(ctx) //nolint:errcheck // every write has had its reply

	summary, err := loader.Run(ctx, target, loader.Job{Sources: []string{"../examples/data/pets_{index}.json.gz"}, ID: []string{"animalID"}})
	fmt.Println(len(summary.Files), "files,", summary.Written, "written,", err)
	// Output: 3 files, 300 written, <nil>
}
