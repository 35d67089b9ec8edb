package config

import (
	"fmt"
	"strings"
)

func (s Setting) flag() string {
	flag := strings.TrimSpace("--" + s.Name + " " + s.Argument)
	if s.Short != "" {
		return "-" + s.Short + ", " + flag
	}
	return flag
}

// Help lists a command's flags by group, within 80 columns.
func (s *Settings) Help(command Command) string {
	const indent, width = 28, 80
	var help strings.Builder
	for _, group := range s.groups {
		title := "\n" + group.Title + ":\n"
		for _, setting := range group.Settings {
			if setting.Commands&command == 0 {
				continue
			}
			usage := setting.Usage
			if setting.Default != "" {
				usage += " (default: " + setting.Default + ")"
			}
			line := fmt.Sprintf("  %-*s", indent-3, setting.flag())
			help.WriteString(title)
			for word := range strings.FieldsSeq(usage) {
				if len(line)+len(word) >= width && len(line) > indent {
					help.WriteString(line + "\n")
					line = strings.Repeat(" ", indent-1)
				}
				line += " " + word
			}
			help.WriteString(line + "\n")
			title = ""
		}
	}
	return help.String()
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
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", cell(setting.flag()), cell(setting.Usage), setting.Default, strings.Join(commands, ", "))
		}
	}
	return page.String()
}
