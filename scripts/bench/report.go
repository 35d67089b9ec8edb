package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docload/docload/internal/testenv"
)

type benchCase struct {
	name    string
	quick   bool
	aim     float64 // times the peer's speed; 0 where the note holds the aim
	measure func(*bench) result
}

type result struct {
	ours, peer, floor timing
	peerName          string
	note              string
	// missed is set by a case whose aim is not a ratio to the peer.
	missed bool
}

// The manual has the figures. The terminal also has the aims.
const (
	columns   = "| Case | docload s | CPU s | Server CPU s | MB | Peer | Peer s | Peer CPU s | Speed-up | Floor s | Note |"
	alignment = "|---|--:|--:|--:|--:|---|--:|--:|--:|--:|---|"

	tableHead    = columns + "\n" + alignment + "\n"
	terminalHead = columns + " Aim |\n" + alignment + "---|\n"
)

// matrixAim is also met within 15% of the floor.
const matrixAim = 2

func (r result) row(c benchCase) string {
	figure := func(format string, value float64) string {
		if value < 0.005 {
			return ""
		}
		if value < 0.5 {
			format = strings.Replace(format, "%.1f", "%.2f", 1)
		}
		return fmt.Sprintf(format, value)
	}
	note, _, _ := strings.Cut(r.note, aimMark)
	return "| " + strings.Join([]string{
		c.name, figure("%.2f", r.ours.wall), figure("%.1f", r.ours.cpu), figure("%.1f",
			r.ours.serverCPU), figure("%.0f", float64(r.ours.peakMB)),
		r.peerName, figure("%.2f", r.peer.wall), figure("%.1f",
			r.peer.cpu), figure("%.1f×", r.speedUp()), figure("%.2f", r.floor.wall),
		strings.TrimSuffix(note, "; "),
	}, " | ") + " |"
}

// aimMark begins the last part of a note.
const aimMark = "aim: "

func (r result) speedUp() float64 { return r.peer.wall / r.ours.wall }

// judgedRow is row with a cell for the aim.
func (r result) judgedRow(c benchCase) string {
	_, aim, _ := strings.Cut(r.note, aimMark)
	if c.aim > 0 {
		aim = fmt.Sprintf("%g×", c.aim)
	}
	verdict := "met"
	nearFloor := c.aim == matrixAim && r.ours.wall <= 1.15*r.floor.wall && r.speedUp() >= 1
	if r.missed || r.speedUp() < c.aim && !nearFloor {
		verdict = "MISSED"
	}
	return fmt.Sprintf("%s %s %s |", r.row(c), verdict, aim)
}

// record puts a case's row in the manual, in the order of the cases, and draws the chart anew.
func record(measured benchCase, r result) error {
	path := filepath.Join(testenv.Root(), "docs", "benchmarks.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, table, _ := strings.Cut(string(page), tableHead)
	table, after, _ := strings.Cut(table, "\n#")
	var rows []string
	for _, c := range cases() {
		row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(c.name) + ` \|.*$`).FindString(table)
		if c.name == measured.name {
			row = r.row(c)
		}
		if row != "" {
			rows = append(rows, row)
		}
	}
	return cmp.Or(
		os.WriteFile(path, []byte(before+tableHead+strings.Join(rows, "\n")+"\n\n#"+after), 0o644),
		os.WriteFile(filepath.Join(filepath.Dir(path), "benchmark.svg"), []byte(chart(rows)), 0o644))
}

// chart draws a pair of bars for each headline case.
func chart(rows []string) string {
	const left, step, longestBar = 210, 46, 360
	var headlines [][]string
	slowest := 0.0
	for _, row := range rows {
		cells := strings.Split(strings.TrimPrefix(row, "| "), " | ")
		if slices.Contains([]string{caseInsert, caseDaily, caseDigests, caseFirestore, caseExport}, cells[0]) {
			headlines = append(headlines, cells)
			slowest = max(slowest, must(strconv.ParseFloat(cells[6], 64)))
		}
	}
	var bars strings.Builder
	y, pixelsPerSecond := 14, longestBar/slowest
	for _, cells := range headlines {
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+21, cells[0])
		for i, bar := range [][3]string{{cells[1], "docload", "#0b7a75"}, {cells[6], cells[5], "#a9b1b7"}} {
			seconds := must(strconv.ParseFloat(bar[0], 64))
			fmt.Fprintf(&bars,
				`<rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/><text x="%.0f" y="%d">%.1f s  %s</text>`+"\n",
				left, y+17*i, seconds*pixelsPerSecond, bar[2], left+6+seconds*pixelsPerSecond, y+17*i+12, seconds, bar[1])
		}
		y += step
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="820" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n", y, bars.String())
}
