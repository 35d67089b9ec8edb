// Package sample makes up records for the demo, the tests and the benchmark. The same number always
// gives the same record.
package sample

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/docload/docload/internal/codec"
)

// Pet is one made-up animal. As JSON it has about 550 bytes.
type Pet struct {
	ID, Age, Visits, Zip, Revision                           int
	Name, Species, Breed, Color, Street, City, Intake, Notes string
	Weight, Latitude, Longitude                              float64
	Adopted                                                  bool
	Tags                                                     [3]string
}

var words = strings.Fields(`calm playful shy curious gentle loud tidy brave sleepy eager house garden walk leash crate
treat vet checkup vaccine chip foster family child adult senior young brown black white spotted north south river hill`)

// Random returns the generator of record n.
func Random(n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(n), 0x9e3779b97f4a7c15)) }

// Words returns text of about this many bytes.
func Words(random *rand.Rand, length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return strings.TrimSpace(text.String())
}

// NewPet returns pet number n.
func NewPet(n int) Pet {
	r := Random(n)
	word := func() string { return Words(r, 1) }
	fraction := func(most int) float64 { return float64(r.IntN(most*1000)*10+1+r.IntN(9)) / 10000 }
	return Pet{
		ID:        n,
		Age:       r.IntN(20),
		Visits:    r.IntN(40),
		Zip:       10000 + r.IntN(89999),
		Name:      word(),
		Species:   []string{"cat", "dog", "rabbit"}[r.IntN(3)],
		Breed:     Words(r, 10),
		Color:     word(),
		Street:    fmt.Sprintf("%d %s road", 1+r.IntN(999), word()),
		City:      word() + "ville",
		Intake:    fmt.Sprintf("20%02d-%02d-%02dT09:30:00Z", 10+r.IntN(17), 1+r.IntN(12), 1+r.IntN(28)),
		Notes:     Words(r, 200),
		Weight:    fraction(40),
		Latitude:  fraction(80),
		Longitude: fraction(170),
		Adopted:   r.IntN(2) == 0,
		Tags:      [3]string{word(), word(), word()},
	}
}

// JSON returns the pet on one line, with its ID under the given name.
func (p Pet) JSON(idField string) string {
	return fmt.Sprintf(`{%q:%d,"name":%q,"species":%q,"breed":%q,"color":%q,"age":%d,"weight":%g,"adopted":%t,"intake":%q,`+
		`"address":{"street":%q,"city":%q,"zip":%d,"lat":%.4f,"lng":%.4f},"tags":[%q,%q,%q],"visits":%d,"revision":%d,"notes":%q}`,
		idField, p.ID, p.Name, p.Species, p.Breed, p.Color, p.Age, p.Weight, p.Adopted, p.Intake,
		p.Street, p.City, p.Zip, p.Latitude, p.Longitude, p.Tags[0], p.Tags[1], p.Tags[2], p.Visits, p.Revision, p.Notes)
}

// CSVHeader names the cells of CSV.
const CSVHeader = "animalID,name,species,breed,color,age,weight,intake,address.street,address.city,address.zip,address.lat,address.lng,visits,notes\n"

// CSV returns the pet as a row.
func (p Pet) CSV() string {
	return fmt.Sprintf(`%d,%s,%s,%s,%s,%d,%.4f,%s,%s,%s,%d,%.4f,%.4f,%d,"%s, %s"`,
		p.ID, p.Name, p.Species, p.Breed, p.Color, p.Age, p.Weight, p.Intake,
		p.Street, p.City, p.Zip, p.Latitude, p.Longitude, p.Visits, p.Tags[0], p.Notes)
}

// XML returns the pet as an element.
func (p Pet) XML() string {
	return fmt.Sprintf(`<pet id="%d" species=%q><name>%s</name><breed>%s</breed><color>%s</color><age>%d</age><weight unit="kg">%g</weight><intake>%s</intake>`+
		`<address><street>%s</street><city>%s</city><zip>%d</zip></address><tag>%s</tag><tag>%s</tag><tag>%s</tag><notes>%s &amp; more</notes></pet>`,
		p.ID, p.Species, p.Name, p.Breed, p.Color, p.Age, p.Weight, p.Intake,
		p.Street, p.City, p.Zip, p.Tags[0], p.Tags[1], p.Tags[2], p.Notes)
}

// File is a run of records with what stands around and between them.
type File struct {
	Head, Separator, Tail string // the separator is followed by a line break
	From, Count           int
	Record                func(n int) string
}

// Write makes the file, compressed as its name says.
func (f File) Write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	compressed, err := codec.NewWriter(file, path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(compressed, 1<<20)
	_, _ = out.WriteString(f.Head) // Flush reports any failure
	for n := range f.Count {
		_, _ = out.WriteString(f.Record(f.From + n))
		if n < f.Count-1 {
			_, _ = out.WriteString(f.Separator)
		}
		_ = out.WriteByte('\n')
	}
	_, _ = out.WriteString(f.Tail)
	return errors.Join(out.Flush(), compressed.Close(), file.Sync())
}
