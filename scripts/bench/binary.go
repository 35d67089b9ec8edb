package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/docload/docload/internal/sample"
	"github.com/docload/docload/internal/testenv"
)

// twoGB is how many pets make that much JSON.
const twoGB = 3_800_000

// asParquet has pyarrow write some pets, with its defaults.
func asParquet(in input) input {
	const script = `import sys, pyarrow as pa, pyarrow.json as pj, pyarrow.parquet as pq
as_text = pj.ParseOptions(explicit_schema=pa.schema({"intake": pa.string()}))
pq.write_table(pj.read_json(sys.argv[1], parse_options=as_text), sys.argv[2])`
	return input{"pets.parquet", func(path string) error {
		check(in.write(path + ".json"))
		start(filepath.Dir(path), must(testenv.Tool("python3-pyarrow")), "-c", script, path+".json", path).wait(0)
		return nil
	}}
}

// measureAgainstText allows a file so many times the time of the same records as text.
func measureAgainstText(binary, text input, times float64) func(*bench) result {
	return func(b *bench) result {
		return b.on(deployment{}, func(d *database) result {
			t := b.alternate(d, b.runs, []string{b.make(binary)}, []string{b.make(text)})
			return result{
				ours:     t[0],
				peer:     t[1],
				peerName: "docload, " + strings.ToUpper(filepath.Ext(text.name)[1:]),
				missed:   t[0].wall > times*t[1].wall || t[0].peakMB >= memoryAim,
				note:     fmt.Sprintf("aim: at most %g× its time", times),
			}
		})
	}
}

func (b *bench) dump(d *database, count int) (folder string) {
	b.load(d.url, b.make(pets("pets.json", count, "animalID")), "--no-history")
	folder = filepath.Join(b.dir, "inputs", "dump")
	start(b.dir, must(testenv.Tool("mongodump")), "--quiet", "--uri", d.url, "-o", folder).wait(0)
	return filepath.Join(folder, d.db.Name())
}

func (b *bench) restore(d *database, folder string) timing {
	d.reset(nil)
	return d.time(func() timing {
		t, _ := b.loadInto(d.url, "{name}", folder)
		return t
	})
}

func measureRestore(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		folder := b.dump(d, large)
		dumped := d.checksum()
		runPeer := func(workers string) timing {
			d.reset(nil)
			return d.time(func() timing {
				return start(b.dir, must(testenv.Tool("mongorestore")), "--quiet", "--uri",
					d.url, "--numInsertionWorkersPerCollection", workers, folder).wait(0)
			})
		}
		workers, _ := contest{peerFlags: []string{"mongorestore"}}.tunePeer(b, runPeer)
		var ours, peers []timing
		for range b.runs {
			peers = append(peers, runPeer(workers))
			ours = append(ours, b.restore(d, folder))
		}
		if d.checksum() != dumped {
			check(errors.New("docload restored other documents than were dumped"))
		}
		return result{
			ours:     median(ours),
			peer:     median(peers),
			peerName: "mongorestore, " + workers + " workers",
			floor:    d.floor(nil, 2, b.runs),
		}
	})
}

func withinMemory(t timing) result {
	return result{ours: t, missed: t.peakMB >= memoryAim, note: "aim: under 128 MB"}
}

func measureLargeRestore(b *bench) result {
	return b.on(deployment{}, func(d *database) result { return withinMemory(b.restore(d, b.dump(d, twoGB))) })
}

func (b *bench) exportTable(d *database, count, runs int) timing {
	b.load(d.url, b.make(petsCSV("pets.csv", count)))
	return b.repeat(runs, b.docload, "export", "-q", "--from", d.url,
		"-c", collection, "-o", filepath.Join(b.dir, "inputs", "ours.csv"))
}

func measureTableExport(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		ours := b.exportTable(d, large, b.runs)
		columns := "_id," + strings.TrimSpace(sample.CSVHeader)
		peer := b.repeat(b.runs, must(testenv.Tool("mongoexport")), "--quiet", "--uri", d.url, "-c", collection,
			"--type", "csv", "--fields", columns, "-o", filepath.Join(b.dir, "inputs", "theirs.csv"))
		stored := func(name string) uint64 {
			d.reset(nil)
			b.load(d.url, filepath.Join(b.dir, "inputs", name))
			return d.checksum()
		}
		if stored("ours.csv") != stored("theirs.csv") {
			check(errors.New("docload and mongoexport wrote different tables"))
		}
		return result{ours: ours, peer: peer, peerName: "mongoexport --type csv", note: "only the peer is told the columns"}
	})
}

func measureLargeTableExport(b *bench) result {
	return b.on(deployment{}, func(d *database) result { return withinMemory(b.exportTable(d, 6_100_000, 1)) })
}
