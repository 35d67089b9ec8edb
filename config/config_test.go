package config_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/docload/docload/config"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/settings.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), "\n## ")
	if want := introduction + config.New().Reference(); *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/settings.md is out of date; run make docs")
	}
}

func resolve(jobFile string, args ...string) (*config.Settings, error) {
	settings, flags := config.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Bind(config.Load, flags)
	if err := flags.Parse(append(args, "--config", jobFile)); err != nil {
		return nil, err
	}
	return settings, settings.Resolve(config.Load, flags, flags.Args())
}

func writeJob(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPrecedence(t *testing.T) {
	t.Setenv("DOCLOAD_WORKERS", "2")
	t.Setenv("DOCLOAD_ID", "b")
	t.Setenv("DOCLOAD_API_SERVICE_HOST", "10.0.0.1")
	t.Setenv("DOCLOAD_PORT_80_TCP_ADDR", "10.0.0.1")
	t.Setenv("SECRET", "x\nforce: true")
	job := writeJob(t, "\ufeffworkers: 3\r\nid: [c]\r\nbatch_docs: 4\r\nto: ${SECRET}$${kept}\r\nlisten: ':80'\r\ntype: a=int,b=date(MMM D, YYYY)\r\n")
	s, err := resolve(job, "--id", "a, z")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Job.ID, []string{"a", "z"}) || s.Job.Workers != 2 || s.Job.BatchDocs != 4 || s.To != "x\nforce: true${kept}" || s.Job.Force ||
		!slices.Equal(s.Job.Shape.Types, []string{"a=int", "b=date(MMM D, YYYY)"}) {
		t.Errorf("%+v", s)
	}
}

func TestJobFileErrorsNameTheLine(t *testing.T) {
	for _, line := range []string{"workers: many", "id: b", "to: [a, b]", "sources: {date}/a.json", "- x", "mode: upsrt", "collection: ~", "config: other.yaml", "prune: maybe"} {
		if _, err := resolve(writeJob(t, "id: a\n"+line+"\n")); err == nil || !strings.Contains(err.Error(), "line ") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestAnAssignmentReplacesOnlyThatOfItsPath(t *testing.T) {
	t.Setenv("DOCLOAD_SET", "y=2")
	const settings = "type: a=int,b=date,c=bool\nset: {x: 1, y: 1}\n"
	for _, text := range []string{settings, settings + "jobs: [{collection: pets}]\n"} {
		s, err := resolve(writeJob(t, text), "--type", "d=int,b =string")
		if err != nil {
			t.Fatal(err)
		}
		shape := append(s.Jobs, s)[0].Job.Shape
		if !slices.Equal(shape.Types, []string{"a=int", "b =string", "c=bool", "d=int"}) || !slices.Equal(shape.Set, []string{"x=1", "y=2"}) {
			t.Errorf("%q gave %+v", text, shape)
		}
	}
}
