package main

import (
	"strings"
	"testing"
)

func TestUnknownCommandReadsAsASentence(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	for _, c := range []struct{ args, want string }{
		{"unload --collection pets", `unknown command "unload" for "docload"; did you mean load? See docload --help`},
		{"s", `unknown command "s" for "docload"; did you mean status or serve? See docload --help`},
		{"fetch", `unknown command "fetch" for "docload"; see docload --help`},
	} {
		u.run(exitUsage, strings.Fields(c.args)...).says("error: " + c.want + "\n")
	}
}
