package main

import (
	"math/rand/v2"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// The cases of the README's chart.
const (
	caseInsert    = "Insert 500,000"
	caseDaily     = "Daily update, 1% changed"
	caseDigests   = "By digest, 1% changed"
	caseFirestore = "Firestore, 20,000"
	caseExport    = "Export 500,000"
)

const (
	large  = 500_000
	medium = 200_000
)

func cases() []benchCase {
	plain := pets("pets.json", large, "animalID")
	withID := pets("keyed.json", large, "_id")
	few := pets("pets.json", medium, "animalID")
	fewWithID := pets("keyed.json", medium, "_id")
	byID := []string{"--id", "_id"}
	upsert := []string{"--mode", "upsert"}
	csv := []string{"--type", "csv", "--headerline"}
	next := nextDay("next.json", false)
	shuffled := nextDay("shuffled.json", true)
	headline := func(name string, aim float64, c contest) benchCase {
		return benchCase{name: name, aim: aim, measure: c.measure, quick: name == caseInsert || name == caseDaily}
	}
	matrix := func(name string, c contest) benchCase {
		c.once = true
		return benchCase{
			name:    name,
			aim:     matrixAim,
			measure: c.measure,
			quick:   name == "gzip" || name == "Number-heavy" || name == "20 KB documents",
		}
	}
	shaping := func(flags ...string) benchCase {
		return matrix(flags[0], contest{input: few, flags: flags, peerDiffers: true})
	}
	return []benchCase{
		headline(caseInsert, 4, contest{input: plain}),
		headline("Insert through the library", 4, contest{input: plain, library: true, once: true}),
		headline("--id into an empty collection", 6, contest{input: withID, flags: byID, peerFlags: upsert}),
		headline(caseDaily, 15, contest{
			input:     revised(large, "_id", 100),
			stored:    &withID,
			storeAs:   byID,
			flags:     byID,
			peerFlags: upsert,
			written:   large / 100,
		}),
		headline(caseDigests, 40, digestContest(next, next)),
		headline("By digest, zstd", 40, digestContest(nextDay("next.json.zst", false), next)),
		headline("By digest, shuffled", 40, digestContest(shuffled, shuffled)),
		headline("By digest, --prune", 30, digestContest(shuffled, shuffled, "--prune")),
		{name: "By digest, gzip", measure: measureGzippedDigests},
		{name: "Building the digests", measure: measureBuildingDigests},
		{name: "Digests of 10 million keys", measure: measureManyDigests},
		{name: "Firestore's bill by digest", measure: measureFirestoreBill},
		headline("Daily update, all changed", 2.5, contest{
			input:     revised(large, "_id", 1),
			stored:    &withID,
			flags:     byID,
			peerFlags: upsert,
			once:      true,
		}),
		headline("Merge, 1% changed", 3, contest{
			input: revised(large, "_id", 100), stored: &withID, flags: []string{"--id", "_id", "--mode", "merge"},
			peerFlags: []string{"--mode", "merge"}, written: large / 100, once: true,
		}),
		headline("--match, 1% changed", 3, contest{
			input:     revised(large, "animalID", 100),
			stored:    &plain,
			indexes:   []string{"animalID"},
			flags:     []string{"--match", "animalID"},
			peerFlags: []string{"--mode", "upsert", "--upsertFields", "animalID"},
			written:   large / 100,
			once:      true,
		}),
		headline("CSV, 500,000", 2.5, contest{input: petsCSV("pets.csv", large), peerFlags: csv}),
		headline("JSON array, 500,000", 4, contest{input: petsArray(large), peerFlags: []string{"--jsonArray"}, once: true}),
		headline("Time series, 1,000,000", 2, contest{
			input:      readings(1_000_000),
			timeSeries: options.TimeSeries().SetTimeField("at").SetMetaField("sensor"),
		}),
		{name: caseExport, aim: 5, measure: measureExport},
		{name: caseFirestore, aim: 2, measure: firestoreAgainst("SDK commit loop", commitLoop)},
		{name: "Firestore, against BulkWriter", aim: 5, measure: firestoreAgainst("Go BulkWriter", bulkWriter)},
		{name: "Firestore, 1% changed", measure: measureFirestoreUpdate},
		{name: "200 collections", aim: 5, measure: measureManyCollections},
		{name: "5,000 subcollections", measure: measureSubcollections},
		{name: "Export of a tree", aim: 3, measure: measureTreeExport},
		{name: "Restore of a tree", aim: 3, measure: measureTreeRestore},
		{name: "1 GB of nested backup", measure: measureNestedBackup},
		{name: "--group", measure: measureAgainstPlain("--id", "order", "--group", "lines=sku,qty,price")},
		{name: "--compute", measure: measureAgainstPlain("--compute", "amount=qty * price")},
		{
			name: "--group and --compute",
			measure: measureAgainstPlain("--id", "order", "--group",
				"lines=sku,qty,price", "--compute", "total=sum(lines, .qty * .price)"),
		},
		{name: "Three indexes built afterwards", measure: measureIndexesAfterwards},
		{name: "Parquet, 500,000", measure: measureAgainstText(asParquet(plain), plain, 1)},
		{name: "xlsx, 500,000", measure: measureAgainstText(petsWorkbook(large), petsCSV("pets.csv", large), 3)},
		{name: "A dump, 500,000", aim: 1.5, measure: measureRestore},
		{name: "Export as CSV, 500,000", aim: 5, measure: measureTableExport},

		matrix("60-byte documents", contest{input: texts("small.json", 1_000_000, 2, 14)}),
		matrix("20 KB documents", contest{input: texts("20k.json", 10_000, 40, 490)}),
		matrix("900 KB documents", contest{input: texts("900k.json", 300, 100, 9000)}),
		matrix("Number-heavy", contest{input: fields("numbers.json", 100_000, 60, number)}),
		matrix("Escape-heavy",
			contest{input: fields("escapes.json", 100_000, 10, respelled(" ", `\n`, "a", `\"`, "e", `\u00e9`))}),
		matrix("Non-ASCII",
			contest{input: fields("unicode.json", 100_000, 10, respelled("a", "猫", "e", "é", "o", "ж", "l", "🐾"))}),
		matrix("Deeply nested", contest{input: fields("nested.json", 50_000, 4, nestedValue)}),
		matrix("Extended-JSON-heavy", contest{input: fields("extended.json", 100_000, 15, extendedValue)}),
		matrix("200-column CSV", contest{input: wideCSV(40_000), peerFlags: csv}),
		matrix("Random UUID keys", contest{input: keyed("uuid.json", medium, randomUUID)}),
		matrix("One hot key", contest{
			input:     keyed("hot.json", 100_000, func(*rand.Rand) string { return "hot" }),
			flags:     byID,
			peerFlags: upsert,
		}),
		matrix("5,000 files of 20 records", contest{input: tinyFiles(5000, 20), peerPipe: `cat "$0"/*`}),
		{name: "A ten-line file", aim: 1, measure: contest{input: pets("ten.json", 10, "animalID")}.measure, quick: true},
		matrix("gzip", contest{input: pets("pets.json.gz", medium, "animalID"), peerPipe: `gzip -dc "$0"`}),
		matrix("zlib", contest{input: pets("pets.json.zz", medium, "animalID"), peerInput: &few}),
		matrix("zstd", contest{input: pets("pets.json.zst", medium, "animalID"), peerInput: &few}),
		matrix("bzip2", contest{input: compressedBy("bzip2", ".bz2", few), peerPipe: `bzip2 -dc "$0"`}),
		matrix("xz", contest{input: compressedBy("xz", ".xz", few), peerPipe: `xz -dc "$0"`}),
		matrix("zip", contest{input: zipped(few), peerPipe: `gzip -dc <"$0"`}),
		matrix("insert-new, half stored", contest{
			input:  fewWithID,
			stored: new(pets("half.json", medium/2, "_id")),
			flags:  []string{"--mode", "insert-new"},
		}),
		matrix("delete", contest{
			input:     fewWithID,
			stored:    &fewWithID,
			flags:     []string{"--mode", "delete"},
			peerFlags: []string{"--mode", "delete"},
		}),
		matrix("--newer-by, all changed", contest{
			input:     revised(medium, "_id", 1),
			stored:    &fewWithID,
			flags:     []string{"--id", "_id", "--newer-by", "revision"},
			peerFlags: upsert,
		}),
		matrix("--prune, 1% changed", contest{
			input:     revised(medium, "_id", 100),
			stored:    &fewWithID,
			flags:     []string{"--id", "_id", "--prune"},
			peerFlags: upsert,
		}),
		shaping("--type", "intake=date,address.zip=string"),
		shaping("--where", `age >= 0 && species != "fish"`),
		shaping("--select", "name,age,address.city,notes"),
		shaping("--omit", "color,address.lat"),
		shaping("--rename", "name=called,address.zip=address.code"),
		shaping("--set", "batch.day=2031-02-03"),
		shaping("--nested-arrays"),
		matrix("Three secondary indexes", contest{input: few, indexes: []string{"name", "weight", "address.zip"}}),
		matrix("Replica set of three", contest{
			input:      pets("pets.json", 100_000, "animalID"),
			deployment: deployment{members: 3},
		}),
		matrix("20 ms of round trip", contest{input: few, deployment: deployment{delay: 20 * time.Millisecond}}),

		{name: "Defaults against tuning", measure: measureTuning(deployment{})},
		{name: "Defaults against tuning, 20 ms", measure: measureTuning(deployment{delay: 20 * time.Millisecond})},
		{name: "History's cost", measure: measureHistory},
		{name: "Rerun over 1,000 loaded files", measure: measureRerun, quick: true},
		{name: "Ten times the input", measure: measureScaling},
		{name: "1 MB documents, stalled database", measure: measureStall},
		{name: "Prune with 10 million keys", measure: measureLargePrune},
		{name: "2 GB of CSV", measure: measureMemory(petsCSV("pets.csv", 6_100_000))},
		{name: "2 GB JSON array", measure: measureMemory(petsArray(twoGB))},
		{name: "2 GB of XML", measure: measureMemory(petsXML(3_700_000))},
		{name: "2 GB of JSON as Parquet", measure: measureMemory(asParquet(pets("pets.json", twoGB, "animalID")))},
		{name: "2 GB of xlsx, unpacked", measure: measureMemory(petsWorkbook(2_400_000))},
		{name: "2 GB of dump", measure: measureLargeRestore},
		{name: "2 GB exported as CSV", measure: measureLargeTableExport},
		{name: "XML with a large entity", measure: measureMemory(entityXML())},
		{name: "CSV of 500 long names", measure: measureMemory(longNamesCSV())},
		{name: "2 MB arrays of small numbers", measure: measureMemory(smallNumbers())},
		{name: "Ten times the files", measure: measureManyFiles},
		{name: "One new file after 100,000", measure: measureLongHistory},
		{name: "An idle day on Firestore", measure: measureIdleDay},
		{name: "XML through the decoder", measure: measureXML},
		{name: "Preview of a gzipped CSV", measure: measurePreview, quick: true},
		{name: "Start-up", measure: measureStartUp, quick: true},
		{name: "Gzipped CSV over HTTP", measure: measureRemote("http")},
		{name: "Gzipped CSV over FTP", measure: measureRemote("ftp")},
		{name: "Gzipped CSV over S3", measure: measureRemote("s3")},
		{name: "Feed, flat out", measure: measureFeed(0, 20*time.Second)},
		{name: "Feed, ten minutes", measure: measureFeed(10_000, 10*time.Minute)},
	}
}
