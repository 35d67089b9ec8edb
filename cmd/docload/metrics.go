package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/docload/docload/loader"
)

// metrics gives Prometheus a run's counts.
type metrics struct {
	registry *prometheus.Registry
	labelled prometheus.Registerer
	now      atomic.Pointer[loader.Progress]
}

func newMetrics(collections []string) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.labelled = prometheus.WrapRegistererWith(prometheus.Labels{"collection": escapeControls(strings.Join(collections, ","))},
		m.registry)
	m.now.Store(&loader.Progress{})
	counter := func(name, help string, labels prometheus.Labels, value func(*loader.Progress) int64) {
		m.labelled.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value(m.now.Load())) }))
	}
	for outcome, value := range map[string]func(*loader.Progress) int64{
		"written":   func(p *loader.Progress) int64 { return p.Written },
		"unchanged": func(p *loader.Progress) int64 { return p.Unchanged },
		"skipped":   func(p *loader.Progress) int64 { return p.Skipped },
		"rejected":  func(p *loader.Progress) int64 { return p.Rejected },
	} {
		counter("docload_records_total", "Records of this run, by outcome.", prometheus.Labels{"outcome": outcome}, value)
	}
	counter("docload_pruned_documents_total", "Documents that this run deleted as no record has them.",
		nil, func(p *loader.Progress) int64 { return p.Pruned })
	counter("docload_source_bytes_total", "Bytes that this run loaded from its sources or its spool.",
		nil, func(p *loader.Progress) int64 { return p.Bytes })
	return m
}

// nextRun returns what takes the progress of a run. That is added to what the runs before it have counted.
func (m *metrics) nextRun() (update func(loader.Progress)) {
	before := m.now.Load()
	return func(now loader.Progress) {
		now.Add(before.Counts.Counts)
		now.Pruned += before.Pruned
		now.Bytes += before.Bytes
		m.now.Store(&now)
	}
}

func (m *metrics) serve(ctx context.Context, address string, log *slog.Logger) (stop func(), err error) {
	process := prometheus.NewRegistry() // kept out of the file, where it would clash with the node exporter's own
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{m.registry, process}, promhttp.HandlerOpts{}))
	server, err := listen(ctx, "--metrics-listen", address, "/metrics", mux, log)
	return func() { _ = server.Close() }, err
}

var lastSuccessLine = regexp.MustCompile(`(?m)^docload_last_success_timestamp_seconds\{.*\} (\S+)$`)

// writeFile carries the time of the last success over from the file that it replaces.
func (m *metrics) writeFile(path string, summary *loader.Summary, outcome error) error {
	now := float64(time.Now().Unix())
	lastSuccess := now
	if outcome != nil {
		earlier, _ := os.ReadFile(path)
		lastSuccess = 0
		if lastSuccessLine.Match(earlier) {
			lastSuccess, _ = strconv.ParseFloat(string(lastSuccessLine.FindSubmatch(earlier)[1]), 64)
		}
	}
	gauge := func(name, help string, value float64) {
		m.labelled.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help},
			func() float64 { return value }))
	}
	gauge("docload_last_success_timestamp_seconds", "When a run last exited 0.", lastSuccess)
	gauge("docload_last_run_timestamp_seconds", "When the last run ended.", now)
	gauge("docload_last_run_duration_seconds", "How long the last run took.", cmp.Or(summary, &loader.Summary{}).Seconds)
	gauge("docload_last_run_exit_code", "How the last run ended.", float64(exitCode(outcome)))
	if err := prometheus.WriteToTextfile(path, m.registry); err != nil {
		return fmt.Errorf("--metrics-file: %w", err)
	}
	return nil
}
