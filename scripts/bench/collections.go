package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/docload/docload/internal/testenv"
)

func measureManyCollections(b *bench) result {
	const collections, documents = 200, 100
	return b.on(deployment{}, func(d *database) result {
		var dir string
		for c := range collections {
			dir = filepath.Dir(b.make(pets(fmt.Sprintf("seed/c%d.json", c), documents, "animalID")))
		}
		stored := func() (sum uint64) {
			for c := range collections {
				sum += d.checksumOf(fmt.Sprint("c", c))
			}
			return sum
		}
		const loop = `for file in "$1"/*.json; do name=${file##*/}; "$0" --quiet --uri "$2" -c "${name%.json}" "$file" || exit; done`
		var ours, peers []timing
		for range b.runs {
			d.reset(nil)
			peers = append(peers, d.time(func() timing {
				return start(b.dir, "sh", "-c", loop, must(testenv.Tool("mongoimport")), dir, d.url).wait(0)
			}))
			theirs := stored()
			d.reset(nil)
			ours = append(ours, d.time(func() timing {
				t, _ := b.loadInto(d.url, "{name}", dir)
				return t
			}))
			if stored() != theirs {
				check(errors.New("docload and mongoimport stored different documents"))
			}
		}
		return result{ours: median(ours), peer: median(peers), peerName: "a loop of mongoimport"}
	})
}

// orderLines is a table with five rows for each order.
func orderLines(rows int) input {
	return lines("orders.csv", rows+1, func(n int) string {
		if n == 1 {
			return "order,customer,placed,city,sku,qty,price"
		}
		order := (n - 2) / 5
		random := rand.New(rand.NewPCG(uint64(n), 0))
		return fmt.Sprintf("%d,customer %d,2031-02-%02d,city %d,SKU-%05d,%d,%d.%02d",
			order, order*7919%50_000, 1+order%28, order%300, random.IntN(100_000),
			1+random.IntN(9), random.IntN(200), random.IntN(100))
	})
}

func measureAgainstPlain(flags ...string) func(*bench) result {
	return func(b *bench) result {
		return b.on(deployment{}, func(d *database) result {
			path := b.make(orderLines(1_000_000))
			t := b.alternate(d, b.runs, append([]string{path}, flags...), []string{path})
			return result{
				ours:     t[0],
				peer:     t[1],
				peerName: "docload without",
				missed:   t[0].wall > 1.3*t[1].wall,
				note:     "1,000,000 rows; aim: within 30%",
			}
		})
	}
}

func measureIndexesAfterwards(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		path := b.make(pets("pets.json", large, "animalID"))
		fields := []string{"name", "weight", "address.zip"}
		load := func(args ...string) timing {
			return d.time(func() timing {
				t, _ := b.load(d.url, append(args, path)...)
				return t
			})
		}
		var after, before []timing
		for range b.runs {
			d.reset(nil)
			after = append(after, load("--ensure-index", fields[0], "--ensure-index", fields[1], "--ensure-index", fields[2]))
			d.reset(fields)
			before = append(before, load())
		}
		r := result{ours: median(after), peer: median(before), peerName: "docload, with them there"}
		r.missed = r.ours.wall > r.peer.wall
		r.note = "aim: faster"
		return r
	})
}
