package testlife

import (
	"fmt"
	"slices"
)

// lastLive returns the newest part if its producer may still write to it, once the job has loaded all.
func (w *world) lastLive() *part {
	w.schedule(true)
	if p := w.parts[len(w.parts)-1]; !p.isGone && w.isLive(p) && p.applied > 0 && len(p.copies) == 0 && !w.isSharded {
		return p
	}
	return nil
}

func (w *world) wrongRecords() string {
	return linesOf([]record{w.newRecord(), w.newRecord(), w.newRecord()})
}

// insist repeats a command that is killed now and then, until it has succeeded.
func (w *world) insist(verb string, args ...string) {
	for try := 0; ; try++ {
		switch r := w.runAs(verb, args, try < 5); r.exit {
		case exitOK:
			return
		case exitUsage, exitIncomplete:
			w.fail("%s ended with exit %d: %s", verb, r.exit, r.err)
		}
	}
}

// checkWithdrawn runs the job, which must leave a part out until its producer has corrected it.
func (w *world) checkWithdrawn(p *part) {
	w.compare()
	if o := w.runAnswering(w.commands(), true); len(o.answers) > 0 {
		w.fail("it asked for %v", o.answers)
	}
	w.compare()
	w.correctPart(p)
	w.schedule(true)
}

func (w *world) undoWrongDelivery() {
	p := w.lastLive()
	if p == nil {
		return
	}
	w.write(p.path, w.wrongRecords())
	p.isRewrite = true
	changes := fmt.Sprintf("changes%d.json%s", w.values, []string{"", ".gz", ".zst"}[w.random.IntN(3)])
	w.runAnswering([][]string{append(w.commands()[0], "--changes", w.path(changes))}, true)
	w.insist("undo", changes)
	w.oracle.noteOutsideWrite()
	w.checkWithdrawn(p)
}

func (w *world) unload() {
	if w.isKeyed || w.prunes {
		return
	}
	p := w.lastLive()
	if p == nil || len(w.oracle.docs) <= len(p.values) { // an emptied collection starts anew
		return
	}
	w.insist("unload", p.path)
	for _, value := range p.values {
		delete(w.oracle.docs, value)
	}
	w.checkWithdrawn(p)
}

func (w *world) deliverCut() {
	if !w.prunes {
		return
	}
	p := w.lastLive()
	if p == nil {
		return
	}
	w.writeCut(p.path, w.wrongRecords())
	if r := w.runner.run(w, "load", w.commands()[0], 0); r.exit != exitFailed || r.hasWritten {
		w.fail("a cut file ended with exit %d: %s", r.exit, r.err)
	}
	w.compare()
	w.correctPart(p)
	w.schedule(true)
}

// verify must find just the documents that are not as the present files have them.
func (w *world) verify() {
	w.schedule(true)
	if w.hasNoFile() {
		return
	}
	fresh := newOracle(w.isKeyed)
	fresh.tag = w.oracle.tag
	for _, p := range w.present() {
		if w.kind != byDate || !w.prunes || p.position == w.day {
			fresh.apply(&part{records: slices.Clone(p.records)})
		}
	}
	var want int64
	for id, doc := range fresh.docs {
		if w.oracle.docs[id] != doc {
			want++
		}
	}
	args := append([]string{w.source()}, w.flags()...)
	if w.prunes {
		args = append(args, "--prune")
	} else if w.kind == byDate {
		args = append(args, "--date", dateOf(0)+".."+dateOf(w.day))
	}
	r := w.runAs("verify", args, false)
	if got := r.differences; r.hasWritten || got == nil || got.Missing+got.Differs+got.Surplus != want || want > 0 && r.exit != exitIncomplete {
		w.fail("verify found %+v, where %d documents differ; exit %d: %s", got, want, r.exit, r.err)
	}
	w.compare()
}
