// Package config declares each of the command's settings once, and fills it from a flag, a DOCLOAD_*
// variable or a job file, in that precedence.
package config

import (
	"time"

	"github.com/docload/docload/export"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/feed"
)

// Command is a set of the commands that take a setting.
type Command uint8

// The commands.
const (
	Load Command = 1 << iota
	Preview
	Status
	Export
	Serve
	Verify
	Undo
	Unload

	loading    = Load | Verify // verify takes a load's flags, so that the same command line serves
	reading    = loading | Preview
	writing    = loading | Undo | Unload
	connecting = writing | Status | Export | Serve
	every      = connecting | Preview

	// WithSources are the commands that take sources.
	WithSources = reading | Unload
)

var commandNames = []string{"load", "preview", "status", "export", "serve", "verify", "undo", "unload"}

// Settings holds the value of every setting.
type Settings struct {
	Job     loader.Job
	Export  export.Options
	To      string
	From    string
	Headers []string
	// Collections has one name for every command but serve.
	Collections []string

	Count      int
	Output     string
	Split      int64
	Listen     string
	Token      string
	MaxExports int

	Config        string
	JSON          bool
	All           bool
	Quiet         bool
	LogFormat     string
	LogEvery      time.Duration
	MetricsFile   string
	MetricsListen string

	// Jobs has the settings of each job that is chosen from a job file's list, or is nil if there is none.
	Jobs []*Settings
	Name string // of one of those

	chosenJobs []string
	given      []givenFlag
	groups     []Group
}

// processGroup has the settings that all the jobs of a job file share.
const processGroup = "Job file and output"

// Group is a heading of the help and of the reference.
type Group struct {
	Title    string
	Settings []Setting
}

// Setting is one flag, variable and job-file key.
type Setting struct {
	Name, Short string
	Argument    string // what the help calls its value; empty for a switch
	Default     string // as the help shows it
	Commands    Command
	Usage       string
	value       setter
}

// New returns the settings with their defaults.
func New() *Settings {
	s := &Settings{Count: 10, Listen: "127.0.0.1:8080", LogFormat: "text", LogEvery: feed.DefaultLogEvery}
	s.groups = []Group{
		{"Database", s.databaseSettings()},
		{"Identity and changes", s.identitySettings()},
		{"Protected fields and undo", s.fieldSettings()},
		{"Files", s.fileSettings()},
		{"History", s.historySettings()},
		{"Formats", s.formatSettings()},
		{"Shaping", s.shapingSettings()},
		{"Rejects", s.rejectSettings()},
		{"Pace", s.paceSettings()},
		{"Feeds", s.feedSettings()},
		{"Export", s.exportSettings()},
		{processGroup, s.processSettings()},
	}
	return s
}
