package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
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
	peak           <-chan int
}

func start(dir string, args ...string) *process {
	p := &process{Cmd: exec.Command(args[0], args[1:]...), started: time.Now()}
	p.Dir = dir
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.SysProcAttr = testenv.DieWithParent()
	check(p.Start())
	p.peak = testenv.WatchPeakMB(p.Process.Pid)
	return p
}

func (p *process) wait(exitCode int) timing {
	err := p.Wait()
	wall := time.Since(p.started)
	if p.ProcessState.ExitCode() != exitCode {
		check(fmt.Errorf("%q ended with %v: %s", p.Args, p.ProcessState, cmp.Or(p.stderr.String(), fmt.Sprint(err))))
	}
	return timing{
		wall:   wall.Seconds(),
		cpu:    (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds(),
		peakMB: <-p.peak,
	}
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
