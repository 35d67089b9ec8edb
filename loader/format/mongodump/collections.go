package mongodump

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/history"
)

// collection is one that a dump has, or a view.
type collection struct {
	database, name string
	definition     format.Definition

	lacksData, lacksMetadata bool // in a folder
}

// describe reads the JSON that mongodump writes of a collection.
func (c *collection) describe(metadata []byte) error {
	if len(metadata) == 0 {
		return nil
	}
	var stored struct {
		Name    string `bson:"collectionName"`
		Options bson.Raw
		Indexes []bson.Raw
	}
	err := json.Unmarshal(metadata, new(struct{})) // the driver's parser can loop for ever on invalid JSON
	if err == nil {
		err = bson.UnmarshalExtJSON(metadata, false, &stored)
	}
	if err != nil {
		return fmt.Errorf("the metadata of %s cannot be read (%w); make the dump again", c.name, err)
	}
	c.name = cmp.Or(stored.Name, c.name)
	if len(stored.Options) > bsoncore.EmptyDocumentLength {
		c.definition.Options = bsoncore.Document(stored.Options)
	}
	for _, index := range stored.Indexes {
		c.definition.Indexes = append(c.definition.Indexes, bsoncore.Document(index))
	}
	return nil
}

func (c *collection) has(option string) bool { return c.definition.Options.Lookup(option).Type != 0 }

const bucketsPrefix = "system.buckets."

// whyLeftOut returns what it is if it holds no records of the user's, or "".
func (c *collection) whyLeftOut() string {
	switch {
	case c.has("viewOn"):
		return "the view " + c.name
	case c.database == "" && c.name == "oplog":
		return "the oplog"
	case c.name == history.Collection:
		return "docload's history"
	case c.name == "system.users" || c.name == "system.roles" || strings.HasPrefix(c.name, "$admin."):
		return "users and roles"
	case strings.HasPrefix(c.name, "system.") && !c.isTimeSeries() || c.database == "config":
		return "the server's own " + c.name
	}
	return ""
}

func (c *collection) isTimeSeries() bool {
	return c.has("timeseries") || strings.HasPrefix(c.name, bucketsPrefix)
}

// choose returns the database that a namespace names, or else the only one, and what that has.
func choose(all []collection, namespace string) (database string, survey format.Survey, err error) {
	if namespace == format.WholeFile {
		namespace = ""
	}
	database, only, _ := strings.Cut(namespace, ".")
	var databases []string
	survey.Parts = []format.Part{}
	for _, c := range all {
		reason := c.whyLeftOut()
		if reason == "" && !slices.Contains(databases, c.database) {
			databases = append(databases, c.database)
		}
		switch isChosen := (database == "" || c.database == database) && (only == "" || c.name == only); {
		case reason != "" && (isChosen || only == "" && c.database == ""):
			survey.LeftOut = append(survey.LeftOut, reason)
		case !isChosen:
		case c.isTimeSeries():
			survey.Missing = append(survey.Missing, fmt.Sprintf("the time series %s, which only mongorestore can unpack",
				strings.TrimPrefix(c.name, bucketsPrefix)))
		case c.lacksData:
			survey.Missing = append(survey.Missing,
				fmt.Sprintf("the documents of %s, for which the dump has no BSON file", c.name))
		default:
			if c.lacksMetadata {
				survey.LeftOut = append(survey.LeftOut,
					fmt.Sprintf("the options and indexes of %s, for which the dump has no metadata", c.name))
			}
			survey.Parts = append(survey.Parts, format.Part{Name: c.name, Definition: c.definition})
		}
	}
	for _, list := range []*[]string{&databases, &survey.LeftOut, &survey.Missing} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	switch {
	case namespace == "" && len(databases) > 1:
		return "", survey, askWhichDatabase(fmt.Sprintf("the dump holds %d databases, and a load fills one",
			len(databases)), databases)
	case namespace != "" && len(survey.Parts)+len(survey.Missing) == 0:
		return "", survey, askWhichDatabase("the dump has no collection in --records "+namespace, databases)
	case namespace == "" && len(databases) == 1:
		database = databases[0]
	}
	return database, survey, nil
}

const mostOffered = 20

func askWhichDatabase(found string, databases []string) error {
	var choices []usage.Choice
	for _, name := range databases[:min(len(databases), mostOffered)] {
		choices = append(choices, usage.Choice{Flag: "--records " + usage.Quote(name), Effect: "load that database"})
	}
	return usage.Ask(found, choices...)
}

func askWhichCollection(database string, parts []format.Part) error {
	choices := []usage.Choice{{Flag: "--collection '{name}'", Effect: "load each under its own name"}}
	for _, part := range parts[:min(len(parts), mostOffered)] {
		choices = append(choices,
			usage.Choice{Flag: "--records " + usage.Quote(database+"."+part.Name), Effect: "load only that one"})
	}
	return usage.Ask("the dump holds several collections", choices...)
}
