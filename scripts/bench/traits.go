package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/format"
)

const memoryAim = 128 // MB

// on runs a measurement against a deployment of its own.
func (b *bench) on(where deployment, measure func(*database) result) result {
	d := where.start()
	defer d.stop()
	defer b.clean()
	return measure(d)
}

// alternate times loads into an empty collection in turn, so that drift affects all alike.
func (b *bench) alternate(d *database, runs int, variants ...[]string) []timing {
	timings := make([][]timing, len(variants))
	for range runs {
		for i, args := range variants {
			d.reset(nil)
			timings[i] = append(timings[i], d.time(func() timing {
				t, _ := b.load(d.url, args...)
				return t
			}))
		}
	}
	medians := make([]timing, len(variants))
	for i := range medians {
		medians[i] = median(timings[i])
	}
	return medians
}

func (b *bench) repeat(runs int, args ...string) timing {
	var timings []timing
	for range runs {
		timings = append(timings, start(b.dir, args...).wait(0))
	}
	return median(timings)
}

func measureExport(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		b.load(d.url, b.make(pets("pets.json", large, "_id")))
		ours := filepath.Join(b.dir, "inputs", "ours.json")
		theirs := filepath.Join(b.dir, "inputs", "theirs.json")
		r := result{
			ours: b.repeat(b.runs, b.docload, "export", "-q", "--from", d.url, "-c", collection, "-o", ours),
			peer: b.repeat(b.runs, must(testenv.Tool("mongoexport")),
				"--quiet", "--uri", d.url, "-c", collection, "-o", theirs),
			peerName: "mongoexport",
		}
		if exportChecksum(ours) != exportChecksum(theirs) {
			check(fmt.Errorf("%s and %s differ", ours, theirs))
		}
		return r
	})
}

// exportChecksum goes by the documents, as the two programs differ in order and in spelling doubles.
func exportChecksum(path string) (sum uint64) {
	decoder := extjson.NewDecoder(&document.Values{})
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		sum += xxh3.Hash(must(decoder.AppendDocument(nil, line)))
	}
	return sum
}

func measureTuning(where deployment) func(*bench) result {
	return func(b *bench) result {
		return b.on(where, func(d *database) result {
			path := b.make(pets("pets.json", large, "animalID"))
			variants := [][]string{{path}, {path, "--workers", "2"},
				{path, "--workers", "4"}, {path, "--workers", "16"}, {path, "--workers", "32"}}
			timings := b.alternate(d, b.runs, variants...)
			best := 1
			for i := 1; i < len(timings); i++ {
				if timings[i].wall < timings[best].wall {
					best = i
				}
			}
			return result{
				ours: timings[0], peer: timings[best], peerName: "docload " + strings.Join(variants[best][1:], " "),
				missed: timings[0].wall > 1.1*timings[best].wall, note: "aim: within 10% of the best of 2, 4, 16 and 32 workers",
			}
		})
	}
}

func measureScaling(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		one := b.alternate(d, b.runs, []string{b.make(pets("one.json", large, "animalID"))})[0]
		ten := b.alternate(d, 1, []string{b.make(pets("ten.json", 10*large, "animalID"))})[0]
		return result{
			ours: ten, missed: ten.wall > 11*one.wall || ten.peakMB >= memoryAim,
			note: fmt.Sprintf("%.1f times the %.2f s of 500,000, which took %d MB and %.1f s of server CPU; aim: 11",
				ten.wall/one.wall, one.wall, one.peakMB, one.serverCPU),
		}
	})
}

func measureMemory(in input) func(*bench) result {
	return func(b *bench) result {
		return b.on(deployment{}, func(d *database) result {
			return withinMemory(b.alternate(d, 1, []string{b.make(in)})[0])
		})
	}
}

func measureStall(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		p := start(b.dir, b.docload, "load", "-q", b.make(texts("1m.json", 600, 100, 10_000)), "--to", d.url, "-c", collection)
		time.Sleep(300 * time.Millisecond)
		admin := d.db.Client().Database("admin")
		must(admin.RunCommand(ctx, bson.D{{Key: "fsync", Value: 1}, {Key: "lock", Value: true}}).Raw())
		time.Sleep(8 * time.Second)
		must(admin.RunCommand(ctx, bson.D{{Key: "fsyncUnlock", Value: 1}}).Raw())
		t := p.wait(0)
		return result{ours: t, missed: t.peakMB >= 256, note: "with writes locked for 8 s; aim: under 256 MB"}
	})
}

func measureLargePrune(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		const keys, stale = 10_000_000, 100_000
		record := func(n int) string { return fmt.Sprintf(`{"_id":%d,"v":1}`, n) }
		b.load(d.url, b.make(lines("before.json", keys+stale, record)))
		t, summary := b.load(d.url, b.make(lines("after.json", keys, record)), "--prune")
		return result{
			ours:   t,
			missed: t.peakMB >= 128 || summary.Pruned != stale,
			note:   fmt.Sprintf("pruned %d; aim: under 128 MB", summary.Pruned),
		}
	})
}

// measureXML cuts on one goroutine and decodes on all, as the pipeline does, with no database.
func measureXML(b *bench) result {
	defer b.clean()
	text := must(os.ReadFile(b.make(petsXML(large))))
	t := timed(func() {
		reader := must(format.Open(bytes.NewReader(text), "pets.xml", format.Options{}, format.Hints{}))
		chunks := make(chan [][]byte, 8)
		var decoding sync.WaitGroup
		for range runtime.GOMAXPROCS(0) {
			decoding.Go(func() {
				var doc []byte
				scratch := format.NewScratch(&document.Values{})
				for chunk := range chunks {
					for _, record := range chunk {
						doc = must(reader.Decode(doc[:0], record, scratch))
					}
				}
			})
		}
		var chunk [][]byte
		for record, err := reader.Next(); err != io.EOF; record, err = reader.Next() {
			check(err)
			chunk = append(chunk, bytes.Clone(record.Text))
			if len(chunk) == 250 {
				chunks <- chunk
				chunk = nil
			}
		}
		chunks <- chunk
		close(chunks)
		decoding.Wait()
	})
	speed := float64(len(text)) / 1e6 / t.wall
	return result{ours: t, missed: speed < 100, note: fmt.Sprintf("%.0f MB/s; aim: 100", speed)}
}

func measurePreview(b *bench) result {
	defer b.clean()
	t := b.repeat(9, b.docload, "preview", "-q", b.make(petsCSV("pets.csv.gz", large)))
	return result{ours: t, missed: t.wall >= 0.1, note: "aim: under 0.1 s"}
}

func measureStartUp(b *bench) result {
	t := b.repeat(9, b.docload, "--version")
	return result{ours: t, missed: t.wall >= 0.05, note: "aim: under 0.05 s"}
}

func measureRemote(protocol string) func(*bench) result {
	return func(b *bench) result {
		return b.on(deployment{}, func(d *database) result {
			path := b.make(petsCSV("pets.csv.gz", large))
			server := must(testenv.Serve(protocol, b.dir))
			defer server.Stop()
			url := fmt.Sprintf("%s://%s/inputs/pets.csv.gz", protocol, server.Address)
			if protocol == "s3" {
				url = "s3://inputs/pets.csv.gz?endpoint=http://" + server.Address
			}
			t := b.alternate(d, b.runs, []string{url}, []string{path})
			return result{
				ours:     t[0],
				peer:     t[1],
				peerName: "docload, local file",
				missed:   t[0].wall > 1.15*t[1].wall || t[0].peakMB >= memoryAim,
				note:     "aim: within 15%",
			}
		})
	}
}

// measureFeed sends zlib-compressed pets at a rate, or at 0 as fast as they are taken.
func measureFeed(perSecond int, duration time.Duration) func(*bench) result {
	return func(b *bench) result {
		return b.on(deployment{}, func(d *database) result {
			const perStream = 10_000
			stream := must(os.ReadFile(b.make(pets("pets.json.zz", perStream, "animalID"))))
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			defer listener.Close()
			p := start(b.dir, b.docload, "load", "-q", "tcp://"+listener.Addr().String(),
				"--to", d.url, "-c", collection, "--spool-size", "256MB")
			conn := must(listener.Accept())
			sent, earlyPeak := 0, 0
			for ; time.Since(p.started) < duration; sent += perStream {
				must(conn.Write(stream))
				if perSecond > 0 {
					time.Sleep(time.Until(p.started.Add(time.Duration(sent) * time.Second / time.Duration(perSecond))))
				}
				if time.Since(p.started) < duration/5 {
					earlyPeak = testenv.MemoryMB(p.Process.Pid, "VmHWM")
				}
			}
			check(testenv.Eventually(time.Minute, func(ctx context.Context) error {
				if stored := must(d.db.Collection(collection).EstimatedDocumentCount(ctx)); stored != int64(sent) {
					return fmt.Errorf("%d of the feed's %d records are stored", stored, sent)
				}
				return nil
			}))
			rate := float64(sent) / time.Since(p.started).Seconds()
			check(p.Process.Signal(syscall.SIGTERM))
			t := p.wait(130)
			aim := cmp.Or(perSecond, 100_000)
			return result{
				ours: t, missed: rate < 0.99*float64(aim) || t.peakMB >= memoryAim,
				note: fmt.Sprintf("%.0f records/s; %d MB after the first fifth; aim: %d, in flat memory", rate, earlyPeak, aim),
			}
		})
	}
}
