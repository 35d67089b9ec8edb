package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/sample"
	"github.com/docload/docload/internal/testfront"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
)

var byDigest = []string{"--compare", "digest"}

// nextDay are pets of which 1% have changed, in a file with this name.
func nextDay(name string, isShuffled bool) input {
	order := sync.OnceValue(func() []int { return rand.New(rand.NewPCG(1, 2)).Perm(large) })
	return lines(name, large, func(n int) string {
		if isShuffled {
			n = order()[n-1] + 1
		}
		return revisedPet(n, 100).JSON("_id")
	})
}

// digestContest is a daily update. The peer cannot read zstd, and gets the plain file.
func digestContest(in, peerInput input, flags ...string) contest {
	keyed := append([]string{"--id", "_id"}, byDigest...)
	return contest{
		input:     in,
		peerInput: &peerInput,
		stored:    new(pets("keyed.json", large, "_id")),
		storeAs:   keyed,
		flags:     slices.Concat(keyed, flags),
		peerFlags: []string{"--mode", "upsert"},
		written:   large / 100,
		once:      true,
	}
}

func mustUseDigests(summary loader.Summary) {
	if summary.Compared != loader.CompareDigest {
		check(fmt.Errorf("docload did not use its digests: %s", summary.ComparedReason))
	}
}

func measureGzippedDigests(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		c := digestContest(nextDay("next.json.gz", false), input{})
		path := b.make(c.input)
		var ours, peers []timing
		for range b.runs {
			c.prepare(b, d)
			ours = append(ours, d.time(func() timing { return c.runOurs(b, d, path) }))
			peers = append(peers, timed(func() {
				file := must(os.Open(path))
				defer file.Close()
				must(io.Copy(io.Discard, must(codec.NewReader(file, path))))
			}))
		}
		r := result{ours: median(ours), peer: median(peers), peerName: "only decompressing"}
		r.missed = r.ours.wall > 1.25*r.peer.wall
		r.note = "aim: within 25%"
		return r
	})
}

func measureBuildingDigests(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		args := []string{b.make(pets("keyed.json", large, "_id")), "--id", "_id"}
		t := b.alternate(d, 3*b.runs, slices.Concat(args, byDigest), args)
		cost := 100 * (t[0].wall/t[1].wall - 1)
		return result{
			ours:     t[0],
			peer:     t[1],
			peerName: "docload without",
			missed:   cost > 10,
			note:     fmt.Sprintf("%+.1f%%; aim: at most 10%%", cost),
		}
	})
}

func measureManyDigests(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		const keys = 10_000_000
		day := func(name string, every int) string {
			return b.make(lines(name, keys, func(n int) string { return fmt.Sprintf(`{"_id":%d,"v":%t}`, n, n%every == 0) }))
		}
		flags := append([]string{"--id", "_id"}, byDigest...)
		first, _ := b.load(d.url, append(flags, day("before.json", 2*keys))...)
		t, summary := b.load(d.url, append(flags, day("after.json", 100))...)
		mustUseDigests(summary)
		return result{
			ours: t, missed: max(first.peakMB, t.peakMB) >= 256 || summary.Written != keys/100,
			note: fmt.Sprintf("the first load took %d MB; aim: both under 256 MB", first.peakMB),
		}
	})
}

// measureFirestoreBill counts at a front to the emulator, and weighs by the prices of a multi-region database.
func measureFirestoreBill(b *bench) result {
	const documents, readPrice, writePrice, deletePrice = 100_000, 6, 18, 2
	defer b.clean()
	emulator := restartEmulator()
	defer emulator.Kill()
	project, client := newProject()
	flags := append([]string{"--id", "animalID", "--prune"}, byDigest...)
	b.load("firestore://"+project, append(flags, b.make(pets("pets.json", documents, "animalID")))...)

	front, stop, err := testfront.Listen(emulator.Address)
	check(err)
	defer stop()
	check(os.Setenv("FIRESTORE_EMULATOR_HOST", front.Address))
	const gone = 100
	next := b.make(input{
		name: "next.json",
		write: sample.File{
			From:   1 + gone,
			Count:  documents - gone,
			Record: func(n int) string { return revisedPet(n, 100).JSON("animalID") },
		}.Write,
	})
	t, summary := b.load("firestore://"+project, append(flags, next)...)
	check(os.Setenv("FIRESTORE_EMULATOR_HOST", emulator.Address))
	mustUseDigests(summary)

	_, peerClient := newProject()
	runScript(next, peerClient, bulkWriter)
	if firestoreChecksum(client) != firestoreChecksum(peerClient) {
		check(fmt.Errorf("docload and the SDK stored different documents"))
	}
	var sum testfront.Counts
	for _, name := range []string{collection, history.Collection, testfront.Aggregations} {
		sum = sum.Plus(front.Counts(name))
	}
	share := float64(documents*writePrice) / float64(sum.Reads*readPrice+sum.Writes*writePrice+sum.Deletes*deletePrice)
	return result{
		ours:   t,
		missed: share < 50,
		note: fmt.Sprintf("%d reads, %d writes and %d deletes cost 1/%.0f of writing all; aim: 1/50",
			sum.Reads, sum.Writes, sum.Deletes, share),
	}
}
