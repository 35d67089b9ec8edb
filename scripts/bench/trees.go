package main

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	sdk "cloud.google.com/go/firestore"
	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/testenv"
)

const (
	treeParents = 5000
	treePattern = "owners/{owner}/pets"
)

// ownedPets spreads pets evenly over owners.
func ownedPets(count, owners int) input {
	return lines("owned.json", count, func(n int) string {
		return fmt.Sprintf(`{"owner":"o%d",%s`, n%owners, revisedPet(n, count+1).JSON("animalID")[1:])
	})
}

func (b *bench) timeOn(emulator *testenv.Server, args ...string) timing {
	before := cpuOf(emulator)
	t := start(b.dir, args...).wait(0)
	t.serverCPU = cpuOf(emulator) - before
	return t
}

func measureSubcollections(b *bench) result {
	defer b.clean()
	path := b.make(ownedPets(firestoreDocuments, treeParents))
	emulator := freshEmulator(b, path)
	defer emulator.Kill()
	var timings [2][]timing
	for range 3 * b.runs {
		for i, into := range []string{treePattern, collection} {
			project, _ := newProject()
			timings[i] = append(timings[i],
				b.timeOn(emulator, b.docload, "load", "-q", path, "--to", "firestore://"+project, "-c", into, "--id", "animalID"))
		}
	}
	r := result{ours: median(timings[0]), peer: median(timings[1]), peerName: "docload, one collection"}
	r.missed = r.ours.wall > 1.2*r.peer.wall
	r.note = "20,000 documents; aim: within 20%"
	return r
}

// tree is a database of owners with their pets, and both tools' backups of it.
type tree struct {
	*bench
	emulator     *testenv.Server
	project      string
	checksum     uint64
	dump, backup string
}

func newTree(b *bench) *tree {
	const owners, pets = 1000, 4000
	path := b.make(ownedPets(pets, owners))
	t := &tree{
		bench:    b,
		emulator: freshEmulator(b, path),
		dump:     filepath.Join(filepath.Dir(path), "dump"),
		backup:   filepath.Join(filepath.Dir(path), "backup.json"),
	}
	var client *sdk.Client
	t.project, client = newProject()
	b.loadInto("firestore://"+t.project, treePattern, path, "--id", "animalID", "--no-history")
	b.loadInto("firestore://"+t.project, "owners", b.make(lines("owners.json", owners, func(n int) string {
		return fmt.Sprintf(`{"_id":"o%d","n":%d}`, n-1, n)
	})), "--no-history")
	t.checksum = treeChecksum(client)
	return t
}

func treeChecksum(client *sdk.Client) (sum uint64) {
	for _, name := range []string{"owners", "pets"} {
		for _, doc := range must(client.CollectionGroup(name).Documents(ctx).GetAll()) {
			_, path, _ := strings.Cut(doc.Ref.Path, "/documents/")
			sum += xxh3.Hash(append(must(json.Marshal(doc.Data())), path...))
		}
	}
	return sum
}

// runNode gives the tool a key that opens nothing, as it will not start without one.
func (t *tree) runNode(tool, project string, flags ...string) timing {
	key := pem.EncodeToMemory(&pem.Block{
		Type:  "PRIVATE KEY",
		Bytes: must(x509.MarshalPKCS8PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048)))),
	})
	account := filepath.Join(t.dir, "account.json")
	check(os.WriteFile(account, must(json.Marshal(map[string]string{
		"project_id":   project,
		"private_key":  string(key),
		"client_email": "dummy@example.com",
	})), 0o600))
	return t.timeOn(t.emulator,
		append([]string{must(testenv.Tool(tool)), "--accountCredentials", account, "--backupFile", t.backup}, flags...)...)
}

func (t *tree) export() (ours, peer timing) {
	ours = t.timeOn(t.emulator, t.docload, "export", "-q", "--from", "firestore://"+t.project, "-o", t.dump+"/{name}.ndjson.zst")
	return ours, t.runNode("firestore-export", t.project)
}

func (t *tree) restore() (ours, peer timing) {
	project, ourClient := newProject()
	ours = t.timeOn(t.emulator, t.docload, "load", "-q", t.dump, "--to", "firestore://"+project, "-c", "{name}")
	project, peerClient := newProject()
	peer = t.runNode("firestore-import", project, "--yes")
	if treeChecksum(ourClient) != t.checksum || treeChecksum(peerClient) != t.checksum {
		check(errors.New("a restore differs from its original"))
	}
	return ours, peer
}

func (t *tree) measure(both func() (ours, peer timing)) result {
	ours := make([]timing, t.runs)
	peers := make([]timing, t.runs)
	for i := range t.runs {
		ours[i], peers[i] = both()
	}
	return result{
		ours:     median(ours),
		peer:     median(peers),
		peerName: "node-firestore-import-export",
		note:     "1,000 documents with 4,000 below them",
	}
}

func (t *tree) close() {
	t.emulator.Kill()
	t.clean()
}

func measureTreeExport(b *bench) result {
	t := newTree(b)
	defer t.close()
	r := t.measure(t.export)
	t.restore()
	return r
}

func measureTreeRestore(b *bench) result {
	t := newTree(b)
	defer t.close()
	t.export()
	return t.measure(t.restore)
}

// measureNestedBackup loads into MongoDB, as the emulator would hold it all in memory.
func measureNestedBackup(b *bench) result {
	const collections, owners, petsEach = 4, 50_000, 10
	return b.on(deployment{}, func(d *database) result {
		path := b.make(input{name: "backup.json", write: func(path string) error {
			file := must(os.Create(path))
			out := bufio.NewWriter(file)
			members := func(count int, name string, value func(n int)) {
				before := "{"
				for n := range count {
					fmt.Fprintf(out, `%s"%s%d":`, before, name, n)
					value(n)
					before = ","
				}
				fmt.Fprintln(out, "}")
			}
			fmt.Fprint(out, `{"__collections__":`)
			members(collections, "shelter", func(int) {
				members(owners, "o", func(owner int) {
					fmt.Fprint(out, `{"__collections__":{"pets":`)
					members(petsEach, "p", func(n int) { fmt.Fprint(out, revisedPet(owner*petsEach+n, 100).JSON("animalID")) })
					fmt.Fprint(out, "}}")
				})
			})
			fmt.Fprint(out, "}")
			return errors.Join(out.Flush(), file.Close())
		}})
		t := d.time(func() timing {
			t, summary := b.loadInto(d.url, "{name}", path)
			if summary.Written != collections*owners*(1+petsEach) {
				check(fmt.Errorf("%d documents were written", summary.Written))
			}
			return t
		})
		return result{
			ours:   t,
			missed: t.peakMB >= 128,
			note:   fmt.Sprintf("%.2f GB; aim: under 128 MB", float64(must(os.Stat(path)).Size())/1e9),
		}
	})
}
