package main

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFilesAsPeopleHaveThem(t *testing.T) {
	onBoth(t, func(u *user) {
		u.writeBytes("in/1.json.gz", slices.Concat(compressed(".gz", "{\"a\":1}\n{\"a\":"), compressed(".gz", "2}")))
		u.writeBytes("in/2.json", compressed(".gz", "\ufeff{\"a\":3}\r\n\r\n  \r\n{\"a\":4}\r\n"))
		u.writeBytes("in/3.json.gz", []byte(`{"a":5}`))
		u.write("in/sub/4.zz", `{"a":6}`)
		u.write("in/sub/5.zst", `[{"a":7},`, `{"a":8}]`)
		u.write("in/6.csv", "a", "9")
		u.writeBytes("in/empty.json", nil)
		u.write("in/.hidden.json", `{"a":0}`)
		u.writeBytes("in/7.data", zipOf("x/a.json", `{"a":10}`, "__MACOSX/x/._a.json", "\x00\x05", "b.xml", `<r><p><b>x</b></p></r>`))
		u.load(exitOK, "in").counts(11, 0, 0, 0)
		u.db.Want(append(records(`{"a":%d}`, 1, 10), `{"b":"x"}`)...)
		u.load(exitOK, "in").counts(0, 0, 0, 0)
	})
}

func zipOf(namesAndTexts ...string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndTexts, 2) {
		member, _ := archive.Create(pair[0])
		_, _ = io.WriteString(member, pair[1])
	}
	_ = archive.Close()
	return out.Bytes()
}

func TestCutFileFailsAndContinuesWhenFetchedAgain(t *testing.T) {
	lines := records(`{"n":%d}`, 1, 3000)
	whole := compressed(".gz", strings.Join(lines[:1500], "\n")+"\n")
	whole = append(whole, compressed(".gz", strings.Join(lines[1500:], "\n"))...)
	for name, length := range map[string]int{"in its middle": len(whole) * 3 / 4, "in its trailer": len(whole) - 4} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(u *user) {
				u.writeBytes("1.json.gz", whole[:length])
				u.write("2.json", `{"n":0}`)
				first := u.load(exitFailed, "1.json.gz", "2.json").statuses("failed failed").says("1.json.gz", "cut short")
				u.writeBytes("1.json.gz", whole)
				u.load(exitOK, "1.json.gz", "2.json").counts(3001-first.Written, 0, 0, 0)
				u.db.Want(append(lines[:3000:3000], `{"n":0}`)...)
			})
		})
	}
}

func TestPlainFileCutInARecordContinues(t *testing.T) {
	u := onMongo(t)
	u.writeBytes("a.json", []byte("{\"n\":1}\n{\"n\":2}\n{\"n\""))
	u.load(exitIncomplete, "a.json").counts(2, 0, 0, 1)
	u.write("a.json", records(`{"n":%d}`, 1, 4)...)
	u.load(exitOK, "a.json").counts(2, 0, 0, 0)
	u.db.Want(records(`{"n":%d}`, 1, 4)...)
}

func TestIndexedSeries(t *testing.T) {
	onBoth(t, func(u *user) {
		for _, index := range []string{"1", "02", "10", "4"} {
			u.write("pets_"+index+".json.gz", `{"id":"all","last":"`+index+`"}`, `{"id":"`+index+`"}`)
		}
		const series = "pets_{index}.json.gz"
		u.load(exitUsage, series, "--id", "id", "--index", "7").says("--index")
		u.load(exitUsage, "cats_{index}.json").says("nothing matches")
		if p := u.load(exitOK, series, "--id", "id", "--index", "1-2").statuses("loaded loaded"); *p.Files[1].Index != 2 {
			u.Errorf("the index is %d", *p.Files[1].Index)
		}
		u.load(exitIncomplete, series, "--id", "id").statuses("skipped skipped loaded loaded").says("pets_3.json.gz", "pets_5-9.json.gz")
		u.load(exitOK, series, "--id", "id", "--allow-gaps")
		u.db.Want(`{"id":"all","last":"10"}`, `{"id":"1"}`, `{"id":"02"}`, `{"id":"4"}`, `{"id":"10"}`)
	})
}

func TestStandardInput(t *testing.T) {
	onBoth(t, func(u *user) {
		u.stdin = bytes.NewReader(compressed(".zst", "{\"a\":1}\n{\"a\":1}\n"))
		u.load(exitOK, "-").counts(2, 0, 0, 0)
		u.db.Want(`{"a":1}`, `{"a":1}`)
	})
}

func TestSlowPipeIsLoadedAsItComes(t *testing.T) {
	u := onMongo(t)
	reader, writer, err := os.Pipe()
	u.ok(err)
	defer writer.Close()
	u.stdin = reader
	p := u.startLoad("-")
	u.ok(errorOf(writer.WriteString("{\"a\":1}\n")))
	u.awaitCount(1)
	p.signal(os.Interrupt).exits(exitStopped).counts(1, 0, 0, 0)
}

func TestFileThatChangesWhileReadIsNotLoaded(t *testing.T) {
	u := onMongo(t)
	lines := records(`{"n":%d,"pad":"`+strings.Repeat("x", 4000)+`"}`, 1, 6000)
	u.write("a.json", lines...)
	p := u.startLoad("a.json", "--id", "n", "--max-rate", "3000", "--workers", "1")
	u.awaitCount(1)
	u.ok(os.Chtimes(u.path("a.json"), time.Now(), time.Now()))
	p.exits(exitFailed).statuses("failed").says("changed while")
	u.load(exitOK, "a.json", "--id", "n").statuses("loaded")
	u.db.Want(lines...)
}

func TestWrongUsage(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", `{"a":1}`)
	for named, args := range map[string][]string{
		"--bogus": {"--bogus"}, "--mode": {"--mode", "x"}, "--match": {"--id", "a", "--match", "a"}, "--workers": {"--workers", "0"},
		"--newer-by": {"--newer-by", "a"}, "--index": {"--prune", "--index", "1"}, "--any-order": {"--shard", "0/2"}, "--type a": {"--type", "a=float"},
		"--where": {"--where", "a >"}, "--id": {"--id", ""}, "--encoding": {"--encoding", "klingon"}, "--max-prune": {"--max-prune", "5%"},
	} {
		u.load(exitUsage, append(args, "a.json")...).says(named)
	}
	u.run(exitUsage, "load", "a.json", "-c", "x").says("--to")
	u.run(exitUsage, "load", "a.json", "-c", "x", "--to", "mongodb://127.0.0.1:1").says("database")
	u.run(exitUsage, "load", "a.json", "-c", "x", "--to", "mongodb://me:se/cr%et@127.0.0.1:1/x").says("percent-encode").hides("cr%")
	u.run(exitUsage, "load", "a.json", "-c", "x", "--to", u.db.URL+"?w=0").says("w=0")
	u.run(exitUsage, "lode")
	u.run(exitUsage, "mongodb://me:secret@host/x").hides("secret")
	u.run(exitUsage, "load", "-psecret").hides("secret")
	if len(u.db.Dump("_docload")) > 0 {
		t.Error("the history was written")
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	u := onMongo(t)
	u.write("in/\x1b[2Ja.json", `{"\u001b[2J":1e999}`, `{}`)
	u.load(exitIncomplete, "in").hides("\x1b")
	u.run(exitOK, "status", "--to", u.db.URL, "-c", "pets").hides("\x1b")
}
