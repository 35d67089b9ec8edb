package testlife

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An act is something that an operator does. It does nothing if it makes no sense just now, or if nobody
// could say what it should lead to.
type act struct {
	name   string
	weight int
	do     func(*world)
}

var acts = []act{
	{"deliver late", 6, (*world).deliverLate},
	{"add a file to a day", 3, (*world).addToDay},
	{"deliver again", 4, (*world).deliverAgain},
	{"correct", 5, (*world).correct},
	{"append", 5, (*world).grow},
	{"archive", 4, (*world).archive},
	{"compress", 4, (*world).compress},
	{"rotate", 8, (*world).rotate},
	{"copy", 2, (*world).copy},
	{"clean away", 6, (*world).clean},
	{"repoint the link", 2, (*world).repoint},
	{"mend rejects", 6, (*world).mend},
	{"run by hand", 6, (*world).runByHand},
	{"waive the gaps", 3, func(w *world) { w.schedule(true, "--allow-gaps") }},
	{"change a setting", 1, (*world).changeSetting},
	{"run a second job", 3, (*world).runSecondJob},
	{"empty or drop", 1, (*world).empty},
	{"undo a wrong delivery", 3, (*world).undoWrongDelivery},
	{"unload", 3, (*world).unload},
	{"deliver a cut file", 4, (*world).deliverCut},
	{"verify", 3, (*world).verify},
	{"dump and restore", 2, (*world).restore},
}

func (w *world) newRecord() record {
	w.values++
	key := w.random.IntN(8)
	if w.isSharded { // no key may be in two files
		key = 100 + w.values
	}
	return record{key: key, value: w.values}
}

func (w *world) add(position int, path string) {
	p := &part{position: position, path: path}
	for range 2 + w.random.IntN(3) {
		p.records = append(p.records, w.newRecord())
	}
	p.records[1].isBroken = !w.prunes && len(w.parts) > 0 && w.random.IntN(8) == 0
	after := len(w.where(func(other *part) bool { return other.position <= position }))
	w.parts = slices.Insert(w.parts, after, p)
	w.write(path, linesOf(p.records))
}

func (w *world) deliverAt(position int) {
	w.add(position, []string{
		"cur/" + dateOf(position) + "/a.json", fmt.Sprintf("cur/p_%d.json", position), fmt.Sprintf("cur/f_%d.json", position), "cur/app.log",
	}[w.kind])
}

func (w *world) sleep() {
	w.day++
	w.note("day %s", dateOf(w.day))
}

// deliver brings the day's file, or holds it back.
func (w *world) deliver() {
	position := w.day
	if w.kind != byDate {
		position = w.next
	}
	w.next++
	log := w.pick(func(p *part) bool { return p.path == "cur/app.log" })
	switch {
	case slices.Contains(w.late, position) || w.kind == byDate && len(w.where(func(p *part) bool { return p.position == position })) > 0:
		// Shrinking has left the night out.
	case log != nil:
		w.growPart(log)
	case len(w.parts) > 0 && !w.prunes && w.kind != byRotation && w.random.IntN(6) == 0:
		w.late = append(w.late, position)
	default:
		w.deliverAt(position)
	}
}

func (w *world) deliverLate() {
	if len(w.late) == 0 {
		return
	}
	at := w.random.IntN(len(w.late))
	position := w.late[at]
	if w.kind == byDate && w.waived[position] && !w.isRecent(&part{position: position}) {
		return
	}
	w.late = slices.Delete(w.late, at, at+1)
	w.deliverAt(position)
}

func (w *world) addToDay() {
	p := w.pick(w.isRecent)
	if w.kind == byDate && p != nil && len(w.where(func(other *part) bool { return other.position == p.position })) == 1 {
		w.add(p.position, "cur/"+dateOf(p.position)+"/b.json")
	}
}

// isLive holds of the parts that their producer may still write to.
func (w *world) isLive(p *part) bool {
	return w.isRecent(p) && (w.kind != byRotation || p.path == "cur/app.log")
}

func (w *world) deliverAgain() {
	w.settle()
	p := w.pick(w.isLive)
	if p == nil {
		return
	}
	w.write(p.path, linesOf(p.records))
	outsideAt := w.oracle.outsideAt
	for _, gone := range w.where(func(other *part) bool { return other.isGone }) {
		outsideAt = max(outsideAt, gone.appliedAt)
	}
	if w.isKeyed && outsideAt > p.appliedAt {
		p.applied = 0
	}
	w.schedule(true)
}

// settle runs the job if it has anything to do.
func (w *world) settle() {
	if w.unsettled || w.hasMoved || slices.ContainsFunc(w.parts, (*part).isDue) {
		w.schedule(true)
	}
}

// correct keeps the keys, as an upsert could not take one back.
func (w *world) correct() {
	if w.hasMoved { // a file that is moved and changed at once is a new one
		w.settle()
	}
	if p := w.pick(w.isLive); p != nil {
		w.correctPart(p)
	}
}

func (w *world) correctPart(p *part) {
	if !w.isKeyed {
		p.records = make([]record, 2+w.random.IntN(3))
	}
	for i, old := range p.records {
		p.records[i] = w.newRecord()
		if w.isKeyed {
			p.records[i].key = old.key
		}
	}
	p.applied, p.isChanged, p.isRewrite = 0, p.mayBeIn, p.mayBeIn
	w.write(p.path, linesOf(p.records))
}

func (w *world) grow() {
	if p := w.pick(w.isLive); p != nil {
		w.growPart(p)
	}
}

func (w *world) growPart(p *part) {
	if w.hasMoved && w.kind != byRotation {
		w.settle()
	}
	p.records, p.isChanged = append(p.records, w.newRecord()), p.mayBeIn
	w.write(p.path, linesOf(p.records))
}

// beforeMove leaves out what no history could follow: a file that is rewritten and moved between two runs.
func (w *world) beforeMove() {
	if slices.ContainsFunc(w.present(), func(p *part) bool { return p.isRewrite }) {
		w.schedule(true)
	}
	w.hasMoved = true
}

func (w *world) archive() {
	if p := w.pick(func(p *part) bool { return filepath.Dir(p.path) == "cur" }); w.kind == byGlob && p != nil {
		if !p.mayBeIn || w.unsettled { // or it would have come under its new name, and have its place by that
			w.schedule(true)
		}
		w.beforeMove()
		to := "cur/" + []string{"archive", "old"}[w.random.IntN(2)] + "/" + filepath.Base(p.path)
		w.move(p.path, to)
		p.path = to
	}
}

// compress keeps the file's time, as gzip does.
func (w *world) compress() {
	p := w.pick(func(p *part) bool {
		return !p.isChanged && p.path != "cur/app.log" && !strings.HasSuffix(p.path, ".gz") && w.isRecent(p)
	})
	if p == nil {
		return
	}
	w.beforeMove()
	stat, err := os.Stat(w.path(p.path))
	w.ok(err)
	w.writeAt(p.path+".gz", linesOf(p.records), stat.ModTime())
	w.remove(p.path)
	p.path += ".gz"
}

func (w *world) rotate() {
	if w.kind != byRotation {
		return
	}
	if w.unsettled || slices.ContainsFunc(w.present(), func(p *part) bool { return p.appliedAt == 0 }) {
		w.schedule(true) // logs that the job has never seen have no order but that of their names
	}
	w.beforeMove()
	logs := w.present()
	for i, p := range logs {
		to := fmt.Sprint("cur/app.log.", len(logs)-i)
		if strings.HasSuffix(p.path, ".gz") {
			to += ".gz"
		}
		w.move(p.path, to)
		p.path = to
	}
	w.deliver()
}

func (w *world) copy() {
	if w.kind != byGlob || w.isKeyed || w.prunes {
		return
	}
	w.settle()
	if p := w.pick(func(*part) bool { return true }); p != nil {
		w.values++
		p.copies = append(p.copies, fmt.Sprintf("cur/copy_%d.json", w.values))
		w.write(p.copies[len(p.copies)-1], linesOf(p.records))
		w.hasNewCopy = true
		w.schedule(true)
		w.hasNewCopy = false
	}
}

func (w *world) clean() {
	present := w.present()
	if w.unsettled || w.hasMoved && w.kind == byRotation || len(present) < 2 {
		return
	}
	p := present[0]
	if !w.prunes && w.kind != byRotation && w.random.IntN(3) == 0 {
		p = present[w.random.IntN(len(present)-1)]
	}
	if !p.isDue() {
		for _, path := range append(p.copies, p.path) {
			w.remove(path)
		}
		p.isGone = true
	}
}

func (w *world) repoint() {
	if w.unsettled || slices.ContainsFunc(w.present(), func(p *part) bool { return p.appliedAt == 0 }) && w.kind >= byGlob {
		w.schedule(true)
	}
	w.beforeMove()
	w.values++
	folder := fmt.Sprint("data", w.values)
	w.move(w.folder, folder)
	w.link(folder)
}

func isBroken(r record) bool { return r.isBroken }

func (w *world) mend() {
	w.settle()
	p := w.pick(func(p *part) bool { return slices.ContainsFunc(p.records, isBroken) })
	if p == nil {
		return
	}
	r := p.records[slices.IndexFunc(p.records, isBroken)]
	name := w.newestRejects(r.line())
	if name == "" {
		return
	}
	r.isBroken = false
	w.write(name, r.line()+"\n")
	args := append([]string{name}, w.flags()...)
	for w.run(args, true).exit == exitFailed {
	}
	switch last := w.run(args, false); {
	case last.exit == exitOK:
		w.oracle.mend(p, r)
	case last.exit != exitIncomplete || !w.isKeyed: // only a record with a key may be of unknown age
		w.fail("the mended rejects ended with exit %d: %s", last.exit, last.err)
	}
	w.compare()
}

// newestRejects returns the file that the last run saved this line in, if it has not been mended.
func (w *world) newestRejects(line string) (name string) {
	paths, _ := filepath.Glob(w.path("rejects/*.json"))
	newest := 0
	for _, path := range paths {
		var reason struct{ Original struct{ Run int } }
		content, _ := os.ReadFile(path)
		list, _ := os.ReadFile(path + ".reasons")
		if string(content) == line+"\n" && json.Unmarshal(list, &reason) == nil && reason.Original.Run > newest {
			name, newest = "rejects/"+filepath.Base(path), reason.Original.Run
		}
	}
	for _, path := range paths { // older copies would be mended next time
		if content, _ := os.ReadFile(path); string(content) == line+"\n" && filepath.Base(path) != filepath.Base(name) {
			w.remove("rejects/" + filepath.Base(path))
		}
	}
	return name
}

// runByHand loads the newest files, whole or in part, perhaps while earlier ones are due.
func (w *world) runByHand() {
	present := w.present()
	if w.unsettled || w.hasMoved || w.prunes || w.kind == byRotation || len(present) == 0 {
		return
	}
	position := present[len(present)-1].position
	parts := w.where(func(p *part) bool { return p.position == position && !p.isGone })
	if slices.ContainsFunc(w.parts, func(p *part) bool { return p.position >= position && (p.mayBeIn || p.isGone) }) {
		return
	}
	args := append([][]string{{w.source(), "--date", dateOf(position)}, {w.source(), "--index", fmt.Sprint(position)}, {parts[0].path}}[w.kind], w.flags()...)
	var taken []record
	switch w.random.IntN(3) {
	case 0:
		if o := w.runAnswering([][]string{args}, true); len(o.answers) > 0 {
			w.fail("it asked for %v", o.answers)
		}
		w.oracle.applyInOrder(parts, w.orderMatters())
	case 1:
		w.runAnswering([][]string{append(args, "--limit", "1")}, true)
		w.oracle.put(parts[0], parts[0].records[0])
	default:
		w.runAnswering([][]string{append(args, "--where", "v % 2 == 0")}, true)
		for _, p := range parts {
			taken = slices.DeleteFunc(slices.Clone(p.records), func(r record) bool { return r.isBroken || r.value%2 != 0 })
			for _, r := range taken {
				w.oracle.put(p, r)
			}
		}
	}
	for _, p := range parts {
		p.mayBeIn = true
	}
	w.compare()
}

func (w *world) changeSetting() {
	w.settle()
	w.oracle.tag++
	const lookback = 14
	for _, p := range w.present() {
		if w.kind != byDate || w.isSharded || p.position >= w.day-lookback {
			p.applied = 0
		}
	}
	w.schedule(true)
}

func (w *world) runSecondJob() {
	w.settle()
	w.values++
	other := &part{path: fmt.Sprintf("other/%d.json", w.values), records: []record{w.newRecord(), w.newRecord()}}
	w.write(other.path, linesOf(other.records))
	if o := w.runAnswering([][]string{append([]string{other.path}, w.flags()...)}, true); o.exit != exitOK {
		w.fail("the second job ended with exit %d", o.exit)
	}
	w.unsettled = false
	w.oracle.apply(other)
	w.oracle.noteOutsideWrite()
	w.compare()
}

// loseAll is what the job should make of a collection that has lost its documents.
func (w *world) loseAll() {
	clear(w.waived)
	for _, p := range w.parts {
		p.applied, p.appliedAt = 0, 0
		p.mayBeIn = p.mayBeIn && !p.isGone
	}
}

func (w *world) empty() {
	if w.kind == byRotation || w.hasMoved {
		w.settle()
	}
	w.runner.awaitLateWrites(w)
	if w.random.IntN(2) == 0 {
		w.runner.drop(w)
		w.note("# drop the collection")
	} else {
		w.db.Empty()
		w.note("# delete all documents")
	}
	w.oracle.empty()
	w.loseAll()
}

func (w *world) restore() {
	w.schedule(true)
	withHistory := w.random.IntN(2) == 0
	w.note("# dump and restore the collection; with the history: %v", withHistory)
	if w.runner.restore(w, withHistory) && !withHistory {
		w.loseAll()
	}
	w.schedule(true)
}
