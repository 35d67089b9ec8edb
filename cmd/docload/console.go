package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/docload/docload/loader"
)

// console is standard error: messages, progress and the summary.
type console struct {
	file *os.File

	mu          sync.Mutex
	out         io.Writer // the file, or the progress bars' way of printing above themselves
	log         *slog.Logger
	json, quiet bool
}

func newConsole(file *os.File) *console {
	c := &console{file: file, out: file}
	c.configure(false, false)
	return c
}

func (c *console) configure(json, quiet bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	level := slog.LevelInfo
	c.json, c.quiet = json, quiet
	if quiet {
		level = slog.LevelWarn
	}
	colored := c.isTerminal() && os.Getenv("NO_COLOR") == ""
	c.log = slog.New(plainHandler{out: c, level: level, colored: colored})
	if json {
		c.log = slog.New(slog.NewJSONHandler(c, &slog.HandlerOptions{Level: level}))
	}
}

func (c *console) logger() *slog.Logger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log
}

func (c *console) isTerminal() bool {
	return term.IsTerminal(int(c.file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c *console) redirect(out io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = out
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Write(p)
}

// printError gives each choice of a question its own line.
func (c *console) printError(err error) {
	question, isQuestion := errors.AsType[*loader.Question](err)
	if !isQuestion || c.json {
		c.logger().Error(err.Error())
		return
	}
	lines := question.Lines()
	c.logger().Error(strings.Replace(err.Error(), question.Error(), lines[0], 1))
	for _, choice := range lines[1:] {
		fmt.Fprintln(c, escapeControls(choice))
	}
}

// plainHandler prints a message as one line for people.
type plainHandler struct {
	out     io.Writer
	level   slog.Level
	colored bool
}

func (h plainHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }
func (h plainHandler) WithAttrs([]slog.Attr) slog.Handler               { return h }
func (h plainHandler) WithGroup(string) slog.Handler                    { return h }

func (h plainHandler) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		line += " " + attr.String()
		return true
	})
	label, color := "", 0
	switch record.Level {
	case slog.LevelWarn:
		label, color = "warning: ", 33
	case slog.LevelError:
		label = "error: "
		color = 31
		line = strings.ReplaceAll(line, "\n", "; ")
	}
	if h.colored && color != 0 {
		label = fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, label)
	}
	_, err := io.WriteString(h.out, label+escapeControls(line)+"\n")
	return err
}

// escapeControls keeps a user's text from moving the cursor or turning the line around. The escapes
// are JSON's, so a line of JSON stays valid.
func escapeControls(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&shown, `\u%04x`, r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
