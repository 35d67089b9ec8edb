package config

import (
	"fmt"
	"slices"
	"strings"
)

func (s Setting) flag() string {
	flag := strings.TrimSpace("--" + s.Name + " " + s.Argument)
	if s.Short != "" {
		return "-" + s.Short + ", " + flag
	}
	return flag
}

// mostUsed are the flags with which the help of load opens.
var mostUsed = []string{"to", "collection", "id", "mode", "type", "where", "date", "index", "prune", "dry-run", "force", "config"}

// forHelp returns the groups of a command's help. Each flag is in one.
func (s *Settings) forHelp(command Command) []Group {
	if command != Load {
		return s.groups
	}
	groups := []Group{{Title: "Most jobs need only these", Settings: make([]Setting, len(mostUsed))}}
	for _, group := range s.groups {
		rest := Group{Title: group.Title}
		for _, setting := range group.Settings {
			if place := slices.Index(mostUsed, setting.Name); place >= 0 {
				groups[0].Settings[place] = setting
			} else {
				rest.Settings = append(rest.Settings, setting)
			}
		}
		groups = append(groups, rest)
	}
	return groups
}

// Help lists a command's flags by group, within 80 columns.
func (s *Settings) Help(command Command) string {
	var help strings.Builder
	for _, group := range s.forHelp(command) {
		title := "\n" + group.Title + ":\n"
		for _, setting := range group.Settings {
			if setting.Commands&command != 0 {
				help.WriteString(title + setting.help())
				title = ""
			}
		}
	}
	return help.String()
}

func (s Setting) help() (lines string) {
	const indent, width = 28, 80
	usage := s.Usage
	if s.Default != "" {
		usage += " (default: " + s.Default + ")"
	}
	line := fmt.Sprintf("  %-*s", indent-3, s.flag())
	for word := range strings.FieldsSeq(usage) {
		if len(line)+len(word) >= width && len(line) > indent {
			lines += line + "\n"
			line = strings.Repeat(" ", indent-1)
		}
		line += " " + word
	}
	return lines + line + "\n"
}

// Reference returns every setting as Markdown tables.
func (s *Settings) Reference() string {
	var page strings.Builder
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, group := range s.groups {
		fmt.Fprintf(&page, "\n## %s\n\n| Flag | Meaning | Default | Commands |\n|---|---|---|---|\n", group.Title)
		for _, setting := range group.Settings {
			var commands []string
			for i, name := range commandNames {
				if setting.Commands&(1<<i) != 0 {
					commands = append(commands, name)
				}
			}
			if setting.Commands == every {
				commands = []string{"all"}
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n",
				cell(setting.flag()), cell(setting.Usage), setting.Default, strings.Join(commands, ", "))
		}
	}
	return page.String()
}
