package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/internal/testenv"
)

// timing is one run of one contender. Times are in seconds.
type timing struct {
	wall, cpu, serverCPU float64
	peakMB               int
}

func median(timings []timing) timing {
	slices.SortFunc(timings, func(a, b timing) int { return cmp.Compare(a.wall, b.wall) })
	middle := timings[(len(timings)-1)/2]
	for _, t := range timings {
		middle.peakMB = max(middle.peakMB, t.peakMB)
	}
	return middle
}

// process is a contender that is running.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	started        time.Time
	peak           chan int
}

func start(dir string, args ...string) *process {
	p := &process{Cmd: exec.Command(args[0], args[1:]...), peak: make(chan int, 1), started: time.Now()}
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = dir, &p.stdout, &p.stderr, testenv.DieWithParent()
	check(p.Start())
	go func() { // rusage would count this process's own memory, which the child shared before exec
		peak := 0
		for now := p.memoryMB("VmHWM"); now > 0; now = p.memoryMB("VmHWM") {
			peak = now
			time.Sleep(min(max(time.Since(p.started)/10, 2*time.Millisecond), 50*time.Millisecond))
		}
		p.peak <- peak
	}()
	return p
}

// memoryMB reads a figure of Linux's; it is 0 elsewhere, and once the process has ended.
func (p *process) memoryMB(figure string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	kilobytes, _ := strconv.Atoi(digits.FindString(rest))
	return (kilobytes*1024 + 999_999) / 1_000_000
}

var digits = regexp.MustCompile(`\d+`)

func (p *process) wait(exitCode int) timing {
	err := p.Wait()
	wall := time.Since(p.started)
	if p.ProcessState.ExitCode() != exitCode {
		check(fmt.Errorf("%q ended with %v: %s", p.Args, p.ProcessState, cmp.Or(p.stderr.String(), fmt.Sprint(err))))
	}
	return timing{wall: wall.Seconds(), cpu: (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds(), peakMB: <-p.peak}
}

func timed(work func()) timing {
	started := time.Now()
	work()
	return timing{wall: time.Since(started).Seconds()}
}

func cpuOf(servers ...*testenv.Server) (seconds float64) {
	const userTicks, systemTicks, ticksPerSecond = 13, 14, 100
	for _, s := range servers {
		stat, _ := os.ReadFile("/proc/" + s.PID() + "/stat")
		if fields := strings.Fields(string(stat)); len(fields) > systemTicks {
			seconds += float64(must(strconv.Atoi(fields[userTicks]))+must(strconv.Atoi(fields[systemTicks]))) / ticksPerSecond
		}
	}
	return seconds
}
