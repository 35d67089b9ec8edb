package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
)

var (
	kills = flag.Int("kills", 12, "how often TestChaos kills the program, over all its cases")
	seed  = flag.Uint64("seed", 1, "of TestChaos")
)

// TestChaos kills the program at seeded moments, and compares the whole collection with the records
// applied one by one.
func TestChaos(t *testing.T) {
	for name, keyed := range map[string]bool{"keys repeated across files": true, "no keys": false} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(u *user) {
				random := rand.New(rand.NewPCG(*seed, uint64(len(u.Name()))))
				loads := 0
				for left := *kills / 4; left > 0; loads++ {
					open := testdb.Firestore
					if u.db.Mongo != nil {
						open = testdb.Mongo
					}
					left -= newUser(u.T, open(u)).loadThroughKills(random, keyed, left)
				}
				u.Logf("%d kills over %d loads, each equal to the model", *kills/4, loads)
			})
		})
	}
}

func (u *user) loadThroughKills(random *rand.Rand, keyed bool, mostKills int) (killed int) {
	model := map[int]string{}
	var broken []string
	for f := range 4 {
		var lines []string
		for n := f * 1500; n < (f+1)*1500; n++ {
			key := n
			if keyed {
				key = random.IntN(2000)
			}
			model[key] = fmt.Sprintf(`{"k":%d,"v":%d}`, key, random.IntN(3))
			lines = append(lines, model[key])
			if random.IntN(300) == 0 {
				lines, broken = append(lines, fmt.Sprint("broken ", n)), append(broken, fmt.Sprintln("broken", n))
			}
		}
		u.write(fmt.Sprintf("p_%d.json%s", f, []string{".gz", ".zst", ""}[f%3]), lines...)
	}
	for {
		args := []string{"p_{index}.*", "--timeout", "2s", "--batch-docs", fmt.Sprint(20 + random.IntN(480)), "--workers", fmt.Sprint(1 + random.IntN(8))}
		if keyed {
			args = append(args, "--id", "k")
		}
		if killed == mostKills {
			u.load(exitIncomplete, args...)
			break
		}
		p := u.startLoad(append(args, "--max-rate", "1200")...)
		// Most kills wait for the takeover, so that they strike the load itself.
		if random.IntN(5) > 0 {
			u.await("the lease", func() bool { return u.holdsLease(p) || p.stdout.String() != "" })
		}
		time.Sleep(time.Duration(random.IntN(1800)) * time.Millisecond)
		if p.signal(os.Kill).wait(); p.code >= 0 {
			if p.code != exitIncomplete {
				u.Fatalf("exit %d: %s", p.code, &p.stderr)
			}
			break
		}
		killed++
	}
	u.db.Want(slices.Collect(maps.Values(model))...)
	if saved := slices.Sorted(strings.Lines(u.read("docload-rejects/*.json"))); !slices.Equal(saved, slices.Sorted(slices.Values(broken))) {
		u.Fatalf("the saved rejects are %q, want %q", saved, broken)
	}
	return killed
}

func (u *user) holdsLease(p *process) bool {
	return strings.Contains(fmt.Sprint(u.db.Dump("_docload")), fmt.Sprintf(`"pid":%d,`, p.cmd.Process.Pid))
}
