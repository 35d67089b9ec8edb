package main

import (
	"fmt"
	"path/filepath"
	"time"
)

func measureHistory(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		path := b.make(pets("pets.json", large, "animalID"))
		t := b.alternate(d, 3*b.runs, []string{path}, []string{path, "--no-history"})
		cost := 100 * (t[0].wall/t[1].wall - 1)
		return result{
			ours:     t[0],
			peer:     t[1],
			peerName: "docload --no-history",
			missed:   cost >= 3,
			note:     fmt.Sprintf("%+.1f%%; aim: under 3%%", cost),
		}
	})
}

func measureRerun(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		path := b.make(tinyFiles(1000, 100))
		b.load(d.url, path)
		t := b.repeat(b.runs, b.docload, "load", "-q", path, "--to", d.url, "-c", collection)
		return result{ours: t, missed: t.wall >= 2, note: "aim: under 2 s"}
	})
}

func measureManyFiles(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		few := b.alternate(d, b.runs, []string{b.make(tinyFiles(5000, 2))})[0]
		b.clean()
		many := b.alternate(d, b.runs, []string{b.make(tinyFiles(50_000, 2))})[0]
		return result{
			ours: many, missed: many.cpu > 12*few.cpu || many.peakMB >= memoryAim,
			note: fmt.Sprintf("50,000 files take %.1f times the %.2f s of CPU of 5,000; aim: 12, in under 128 MB",
				many.cpu/few.cpu, few.cpu),
		}
	})
}

func measureLongHistory(b *bench) result {
	return b.on(deployment{}, func(d *database) result {
		b.load(d.url, b.make(tinyFiles(100_000, 1)))
		var timings []timing
		for run := range b.runs {
			t, _ := b.load(d.url, b.make(lines(fmt.Sprintf("new_%d.json", run), 10, func(n int) string {
				return fmt.Sprintf(`{"run":%d,"n":%d}`, run, n)
			})))
			timings = append(timings, t)
		}
		t := median(timings)
		return result{ours: t, missed: t.cpu >= 0.2 || t.peakMB >= 64, note: "aim: under 0.2 s of CPU and 64 MB"}
	})
}

func measureIdleDay(b *bench) result {
	defer b.clean()
	const days = 3 * 365
	dayBefore := func(n int) string { return time.Now().UTC().AddDate(0, 0, -n).Format(time.DateOnly) }
	for n := range 2 * days {
		b.make(lines(fmt.Sprintf("%s/%d.json", dayBefore(n/2), n%2), 1, func(int) string { return fmt.Sprintf(`{"k":%d}`, n) }))
	}
	defer restartEmulator().Kill()
	project, client := newProject()
	defer client.Close()
	url := "firestore://" + project
	source := filepath.Join(b.dir, "inputs", "{date}", "*.json")
	b.load(url, source, "--id", "k", "--date", dayBefore(days-1)+"..today")
	t, idle := b.load(url, source, "--id", "k")
	return result{
		ours:   t,
		missed: idle.Read > 0 || idle.Billing.Reads >= 100,
		note:   fmt.Sprintf("%d reads, with 2,190 files loaded; aim: under 100", idle.Billing.Reads),
	}
}
