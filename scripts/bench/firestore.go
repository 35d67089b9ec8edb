package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	sdk "cloud.google.com/go/firestore"
	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/testenv"
)

const firestoreDocuments = 20_000

// A script is how a user of the SDK would load: decode each line, and hand it to write.
type script func(client *sdk.Client, each func(write func(*sdk.DocumentRef, map[string]any)))

func commitLoop(client *sdk.Client, each func(func(*sdk.DocumentRef, map[string]any))) {
	batch, size := client.Batch(), 0 //nolint:staticcheck // deprecated, but the SDK's fastest way
	each(func(ref *sdk.DocumentRef, fields map[string]any) {
		batch.Set(ref, fields)
		size++
		if size%500 == 0 {
			must(batch.Commit(ctx))
			batch = client.Batch() //nolint:staticcheck // as above
		}
	})
}

func bulkWriter(client *sdk.Client, each func(func(*sdk.DocumentRef, map[string]any))) {
	writer := client.BulkWriter(ctx)
	each(func(ref *sdk.DocumentRef, fields map[string]any) { must(writer.Set(ref, fields)) })
	writer.End()
}

func newProject() (id string, client *sdk.Client) {
	must(testenv.Emulator())
	id = "p" + strings.ToLower(rand.Text()[:8])
	return id, must(sdk.NewClient(ctx, id))
}

func runScript(path string, client *sdk.Client, load script) {
	file := must(os.Open(path))
	defer file.Close()
	load(client, func(write func(*sdk.DocumentRef, map[string]any)) {
		for lines := bufio.NewScanner(file); lines.Scan(); {
			var fields map[string]any
			check(json.Unmarshal(lines.Bytes(), &fields))
			write(client.Collection(collection).Doc(fmt.Sprint(fields["animalID"])), fields)
		}
	})
}

// firestoreChecksum compares by JSON, as a script stores every number as a double.
func firestoreChecksum(client *sdk.Client) (sum uint64) {
	for _, doc := range must(client.Collection(collection).Documents(ctx).GetAll()) {
		sum += xxh3.Hash(append(must(json.Marshal(doc.Data())), doc.Ref.ID...))
	}
	return sum
}

func restartEmulator() *testenv.Server {
	emulator := must(testenv.Emulator())
	emulator.Kill()
	check(emulator.Restart())
	return emulator
}

// freshEmulator is warmed up, as Java is slow until it has compiled its hot paths.
func freshEmulator(b *bench, path string) *testenv.Server {
	emulator := restartEmulator()
	for range 8 {
		project, client := newProject()
		runScript(path, client, commitLoop)
		b.load("firestore://"+project+"b", path, "--id", "animalID")
		check(client.Close())
	}
	return emulator
}

func firestoreAgainst(name string, peer script) func(*bench) result {
	return func(b *bench) result {
		defer b.clean()
		path := b.make(pets("pets.json", firestoreDocuments, "animalID"))
		emulator := freshEmulator(b, path)
		defer emulator.Kill()
		var ours, peers []timing
		var ourClient, peerClient *sdk.Client
		for range 3 * b.runs {
			_, peerClient = newProject()
			peers = append(peers, timed(func() { runScript(path, peerClient, peer) }))
			var project string
			project, ourClient = newProject()
			before := cpuOf(emulator)
			t, _ := b.load("firestore://"+project, path, "--id", "animalID")
			t.serverCPU = cpuOf(emulator) - before
			ours = append(ours, t)
		}
		if firestoreChecksum(ourClient) != firestoreChecksum(peerClient) {
			check(fmt.Errorf("docload and the %s stored different documents", name))
		}
		return result{ours: median(ours), peer: median(peers), peerName: name}
	}
}

func measureFirestoreUpdate(b *bench) result {
	defer b.clean()
	path := b.make(pets("pets.json", firestoreDocuments, "animalID"))
	defer freshEmulator(b, path).Kill()
	project, _ := newProject()
	_, first := b.load("firestore://"+project, path, "--id", "animalID")
	t, update := b.load("firestore://"+project, b.make(revised(firestoreDocuments, "animalID", 100)), "--id", "animalID")
	return result{
		ours: t, missed: update.Written != firestoreDocuments/100 || first.Billing.Reads*50 > firestoreDocuments,
		note: fmt.Sprintf("%d writes and %d for the history; the first load made %d reads",
			update.Written, update.Billing.Writes-update.Written, first.Billing.Reads),
	}
}
