package main

import (
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/docload/docload/loader"
)

// progress shows a run as bars on a terminal, and elsewhere as a line at intervals.
type progress struct {
	console  *console
	interval time.Duration
	started  time.Time
	logged   time.Time

	bars  *mpb.Progress // nil until the run has lasted long enough to need them
	total *bar
	files map[string]*bar
}

type bar struct {
	*mpb.Bar
	figures atomic.Pointer[[]string] // the most important first
}

func (c *console) newProgress(interval time.Duration) *progress {
	return &progress{console: c, interval: interval, files: map[string]*bar{}}
}

func (p *progress) update(now loader.Progress) {
	if p.started.IsZero() {
		p.started = time.Now().Add(-loader.ProgressEvery)
		p.logged = time.Now()
		return
	}
	switch c := p.console; {
	case c.quiet:
	case c.isTerminal() && !c.json:
		p.draw(now)
	case time.Since(p.logged) < p.interval:
	case c.json:
		p.logged = time.Now()
		c.logger().Info("progress", "counts", now.Counts, "bytes", now.Bytes, "total_bytes",
			now.TotalBytes, "files_done", now.FilesDone, "total_files", now.TotalFiles)
	default:
		p.logged = time.Now()
		c.logger().Info("progress: " + strings.Join(p.figures(now), ", "))
	}
}

func (p *progress) figures(now loader.Progress) []string {
	elapsed := time.Since(p.started)
	figures := []string{humanize.Comma(int64(float64(now.Read)/elapsed.Seconds())) + " docs/s"}
	if now.TotalBytes > 0 && now.Bytes > 0 {
		left := time.Duration(float64(elapsed) * float64(max(now.TotalBytes-now.Bytes, 0)) / float64(now.Bytes))
		figures = append(figures, left.Round(time.Second).String()+" left")
	}
	return append(figures, describeBytes(now.Bytes, now.TotalBytes), plural(now.Read, "doc"))
}

func describeBytes(done, total int64) string {
	if total < 0 {
		return humanize.Bytes(uint64(done))
	}
	return humanize.Bytes(uint64(done)) + " of " + humanize.Bytes(uint64(total))
}

func (p *progress) draw(now loader.Progress) {
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(p.console.file), mpb.WithWidth(1<<10))
		p.total = p.addBar("all files", now.TotalBytes)
		p.console.redirect(p.bars)
	}
	p.total.show(now.Bytes, append(p.figures(now), plural(now.FilesDone, "file")+" done"))
	const mostFileBars = 8
	active := map[string]*bar{}
	for _, f := range now.Active[:min(len(now.Active), mostFileBars)] {
		if active[f.Name] == nil {
			active[f.Name] = p.files[f.Name]
			if active[f.Name] == nil {
				active[f.Name] = p.addBar(escapeControls(path.Base(f.Name)), f.Size)
			}
		}
		active[f.Name].show(f.Bytes, []string{describeBytes(f.Bytes, f.Size), plural(f.Records, "doc")})
	}
	for name, b := range p.files {
		if active[name] == nil {
			b.Abort(true)
		}
	}
	p.files = active
}

func (p *progress) addBar(name string, size int64) *bar {
	b := &bar{}
	b.figures.Store(new([]string))
	const nameWidth, narrowestBar = 18, 10
	if runes := []rune(name); len(runes) > nameWidth {
		name = "…" + string(runes[len(runes)-nameWidth+1:])
	}
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if size < 0 {
		style = mpb.SpinnerStyle().PositionLeft()
	}
	b.Bar = p.bars.New(0, style, mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)), mpb.AppendDecorators(
		decor.Any(func(s decor.Statistics) string { // a narrow terminal loses the last figures first
			figures := *b.figures.Load()
			for len(figures) > 1 && len(strings.Join(figures, "  ")) > s.AvailableWidth-narrowestBar {
				figures = figures[:len(figures)-1]
			}
			return strings.Join(figures, "  ")
		}, decor.WCSyncWidthR)))
	b.SetTotal(max(size, 0), false)
	return b
}

func (b *bar) show(done int64, figures []string) {
	b.figures.Store(&figures)
	b.SetCurrent(done)
}

// close takes the bars off the screen.
func (p *progress) close() {
	if p.bars == nil {
		return
	}
	p.console.redirect(p.console.file)
	p.total.Abort(true)
	for _, b := range p.files {
		b.Abort(true)
	}
	p.bars.Wait()
}
