package main

import (
	"archive/zip"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/internal/sample"
)

type input struct {
	name  string
	write func(path string) error
}

func lines(name string, count int, record func(n int) string) input {
	return input{name: name, write: sample.File{From: 1, Count: count, Record: record}.Write}
}

func pets(name string, count int, idField string) input {
	return lines(name, count, func(n int) string { return sample.NewPet(n).JSON(idField) })
}

// revised are pets of which one in every so many has changed.
func revised(count int, idField string, every int) input {
	return lines(fmt.Sprintf("revised-%d-%d.json", count, every), count, func(n int) string {
		return revisedPet(n, every).JSON(idField)
	})
}

func revisedPet(n, every int) sample.Pet {
	pet := sample.NewPet(n)
	if n%every == 0 {
		pet.Revision++
	}
	return pet
}

func petsCSV(name string, count int) input {
	return input{name, sample.File{
		Head:   sample.CSVHeader,
		From:   1,
		Count:  count,
		Record: func(n int) string { return sample.NewPet(n).CSV() },
	}.Write}
}

func petsArray(count int) input {
	record := func(n int) string { return sample.NewPet(n).JSON("animalID") }
	return input{"array.json", sample.File{Head: "[", Separator: ",", Tail: "]", From: 1, Count: count, Record: record}.Write}
}

func petsXML(count int) input {
	return input{"pets.xml", sample.File{
		Head:   "<pets>\n",
		Tail:   "</pets>",
		From:   1,
		Count:  count,
		Record: func(n int) string { return sample.NewPet(n).XML() },
	}.Write}
}

// readings are those of 100 sensors that each report every ten seconds, in the order of time.
func readings(count int) input {
	const sensors = 100
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	return lines("readings.json", count, func(n int) string {
		r := sample.Random(n)
		at := start.Add(time.Duration(n) * 10 * time.Second / sensors)
		return fmt.Sprintf(`{"at":{"$date":%q},"sensor":{"id":%d,"site":"north"},"temperature":%.2f,"humidity":%d,"pressure":%.1f,"state":%q}`,
			at.Format("2006-01-02T15:04:05.000Z"), n%sensors, 15+10*r.Float64(),
			30+r.IntN(40), 990+40*r.Float64(), sample.Words(r, 1))
	})
}

// The next three make documents that are many times as large as their text.

func entityXML() input {
	head := `<!DOCTYPE r [<!ENTITY e "` + strings.Repeat("x", 100_000) + `">]><r>`
	record := func(int) string { return "<p><a>" + strings.Repeat("&e;", 6) + "</a></p>" }
	return input{"entity.xml", sample.File{Head: head, Tail: "</r>", From: 1, Count: 2000, Record: record}.Write}
}

func longNamesCSV() input {
	const columns = 500
	head := joined(columns, func(i int) string { return strings.Repeat("name", 100) + strconv.Itoa(i) }) + "\n"
	record := func(n int) string { return joined(columns, func(int) string { return strconv.Itoa(n % 10) }) }
	return input{"names.csv", sample.File{Head: head, From: 1, Count: 5000, Record: record}.Write}
}

func smallNumbers() input {
	return lines("arrays.json", 30, func(int) string { return `{"a":[` + strings.Repeat("1,", 1_000_000) + "1]}" })
}

func joined(count int, part func(i int) string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, ",")
}

// fields makes records of so many fields, each with a value of one kind.
func fields(name string, count, width int, value func(r *rand.Rand, i int) string) input {
	return lines(name, count, func(n int) string {
		r := sample.Random(n)
		return fmt.Sprintf(`{"n":%d,%s}`, n, joined(width, func(i int) string { return fmt.Sprintf(`"f%d":%s`, i, value(r, i)) }))
	})
}

func texts(name string, count, width, length int) input {
	return fields(name, count, width, func(r *rand.Rand, _ int) string { return strconv.Quote(sample.Words(r, length)) })
}

func number(r *rand.Rand, i int) string {
	if i%2 == 0 {
		return strconv.Itoa(r.IntN(1 << 30))
	}
	return strconv.FormatFloat(r.NormFloat64()*1000, 'f', 6, 64)
}

func respelled(replacements ...string) func(*rand.Rand, int) string {
	replacer := strings.NewReplacer(replacements...)
	return func(r *rand.Rand, _ int) string { return `"` + replacer.Replace(sample.Words(r, 40)) + `"` }
}

func nestedValue(r *rand.Rand, _ int) string {
	return strings.Repeat(`{"a":[`, 15) + number(r, 0) + strings.Repeat(`]}`, 15)
}

func extendedValue(r *rand.Rand, i int) string {
	return []string{
		fmt.Sprintf(`{"$oid":"%012x%012x"}`, r.Int64N(1<<48), r.Int64N(1<<48)),
		fmt.Sprintf(`{"$date":"2031-02-%02dT04:05:06.789Z"}`, 1+r.IntN(28)),
		fmt.Sprintf(`{"$numberLong":"%d"}`, r.Int64()),
		fmt.Sprintf(`{"$numberDecimal":"%d.%02d"}`, r.IntN(1e6), r.IntN(100)),
		fmt.Sprintf(`{"$binary":{"base64":"%016x","subType":"00"}}`, r.Uint64()),
	}[i%5]
}

func wideCSV(count int) input {
	const columns = 200
	head := joined(columns, func(i int) string { return "c" + strconv.Itoa(i) }) + "\n"
	return input{"wide.csv", sample.File{Head: head, Count: count, Record: func(n int) string {
		r := sample.Random(n)
		return joined(columns, func(i int) string {
			if i%3 == 2 {
				return sample.Words(r, 1)
			}
			return number(r, i%3)
		})
	}}.Write}
}

// keyed gives each pet an _id.
func keyed(name string, count int, id func(r *rand.Rand) string) input {
	return lines(name, count, func(n int) string {
		return fmt.Sprintf(`{"_id":%q,%s`, id(sample.Random(-n)), sample.NewPet(n).JSON("animalID")[1:])
	})
}

func randomUUID(r *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
}

func tinyFiles(files, each int) input {
	return input{"tiny", func(dir string) error {
		err := os.Mkdir(dir, 0o755)
		for i := 0; i < files && err == nil; i++ {
			var text strings.Builder
			for n := range each {
				text.WriteString(sample.NewPet(i*each+n).JSON("animalID") + "\n")
			}
			err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("pets_%d.json", i)), []byte(text.String()), 0o644)
		}
		return err
	}}
}

// compressedBy uses a program for a compression that docload does not write.
func compressedBy(program, extension string, in input) input {
	return input{in.name + extension, func(path string) error {
		plain := strings.TrimSuffix(path, extension)
		return cmp.Or(in.write(plain), exec.Command(program, "-1", plain).Run())
	}}
}

func zipped(in input) input {
	return input{"pets.zip", func(path string) error {
		file := must(os.Create(path))
		dir := path + ".members"
		archive := zip.NewWriter(file)
		return cmp.Or(os.Mkdir(dir, 0o755), in.write(filepath.Join(dir, in.name)),
			archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close())
	}}
}
