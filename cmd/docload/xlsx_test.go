package main

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"
)

// workbook has openpyxl run some lines on a book and its sheet.
func (u *user) workbook(name string, lines ...string) {
	u.Helper()
	u.pyarrow("import openpyxl", "book = openpyxl.Workbook(); sheet = book.active", strings.Join(lines, "\n"), `book.save("`+name+`")`)
}

func TestCellsKeepTheirTypes(t *testing.T) {
	u := onMongo(t)
	u.pyarrow(`import xlsxwriter
for name, options in {"a.xlsx": {}, "1904.xlsx": {"date_1904": True}, "inline": {"constant_memory": True}}.items():
    book = xlsxwriter.Workbook(name, options); sheet = book.add_worksheet()
    styled = lambda code: book.add_format({"num_format": code})
    sheet.write(0, 0, "The report of the year"); sheet.write_row(1, 0, ["Customer:", "Acme"])
    sheet.write_row(3, 0, ["no", "code", "n", "day", "clock", "sum", "ok", "at.hour"])
    for row, (no, n) in enumerate([(1, 1.5), ("2", "N/A")], 4):
        sheet.write_row(row, 0, [no, "007"]); sheet.write(row, 2, n, styled("0.00 USD"))
        sheet.write_datetime(row, 3, datetime(2031, 2, 3), styled("yyyy-mm-dd 00:00;;0")); sheet.write_datetime(row, 4, time(13, 5), styled("h:mm"))
        sheet.write_formula(row, 5, "=1+2", None, 3); sheet.write(row, 6, True); sheet.write_datetime(row, 7, datetime(2031, 2, 3, 12), styled("h:mm"))
    book.close()`)
	const rest = `"day":{"$date":"2031-02-03T00:00:00Z"},"clock":"13:05:00","sum":3,"ok":true,"at":{"hour":{"$date":"2031-02-03T12:00:00Z"}}}` + "\n"
	for _, name := range []string{"a.xlsx", "1904.xlsx", "inline"} {
		if got := u.previewed(name, "--id", "no"); got != `{"_id":"1","no":"1","code":"007","n":1.5,`+rest+`{"_id":"2","no":"2","code":"007",`+rest {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestWhichSheetIsLoaded(t *testing.T) {
	onBoth(t, func(u *user) {
		const add = `def add(name): made = book.create_sheet(name); made.append(["from"]); made.append([name]); return made`
		u.workbook("one.xlsx", add, `add("cats"); add("lookup").sheet_state = "hidden"`)
		u.workbook("two.xlsx", add, `add("cats"); add("dogs")`)
		u.load(0, "one.xlsx").says(`the hidden sheet "lookup"`)
		u.load(2, "two.xlsx").says("--sheet dogs", "--collection '{name}'")
		u.load(0, "two.xlsx", "--sheet", "dogs")
		u.db.Want(`{"from":"cats"}`, `{"from":"dogs"}`)
		u.loadInto(0, "{name}", "two.xlsx").collections("cats=1 dogs=1")
	})
}

// So many sheets share one reading of the strings, most of which are then on disk.
func TestManySheets(t *testing.T) {
	u := onMongo(t)
	u.pyarrow(`import xlsxwriter
book = xlsxwriter.Workbook("a.xlsx")
for s in range(9):
    sheet = book.add_worksheet(f"s{s}"); sheet.write_row(0, 0, ["name", "n"])
    for n in range(3): sheet.write_row(n + 1, 0, [f"{s}{n}" + "x" * 10000, n])
book.close()`)
	u.loadInto(0, "{name}", "a.xlsx").counts(27, 0, 0, 0)
	for _, sheet := range []string{"0", "8"} {
		u.db.WantIn("s"+sheet, records(`{"name":"`+sheet+`%d`+strings.Repeat("x", 10000)+`","n":%d}`, 0, 2)...)
	}
	u.run(0, "preview", "a.xlsx", "-c", "{name}", "-n", "1").says("the first of 9 sheets")
}

func TestAFormulaWithoutItsValueIsMended(t *testing.T) {
	u := onMongo(t)
	u.workbook("a.xlsx", `for row in (["sku", "qty"], ["a", 1], ["b", "=B2+1"]): sheet.append(row)`)
	u.load(3, "a.xlsx", "--id", "sku").says("line 3", "no saved value")
	u.load(3, "docload-rejects", "--id", "sku")
	u.editRejects(".ndjson", strings.NewReplacer("<the value of the formula>", "2"))
	u.load(0, "docload-rejects", "--id", "sku")
	u.db.Want(`{"sku":"a","qty":1}`, `{"sku":"b","qty":2}`)

	u.pyarrow(`import xlsxwriter`, `with xlsxwriter.Workbook("zero.xlsx") as book: book.add_worksheet().write_column(0, 0, ["qty", "=1+1"])`)
	u.run(3, "preview", "zero.xlsx").says("no saved value")
}

func TestASheetsOddRowStaysARejectWhileItIsMarked(t *testing.T) {
	u := onMongo(t)
	u.workbook("a.xlsx", `for row in (["tree", "kg"], ["Ash", 1], ["Elm", 2], ["Oak", 4], ["Total", 7]): sheet.append(row)`)
	u.load(exitIncomplete, "a.xlsx").counts(3, 0, 0, 1)
	u.load(exitIncomplete, "docload-rejects").counts(0, 0, 0, 1).says("delete that mark")
	u.load(exitOK, "docload-rejects", "--odd-rows", "load")
	u.db.Want(`{"tree":"Ash","kg":1}`, `{"tree":"Elm","kg":2}`, `{"tree":"Oak","kg":4}`, `{"tree":"Total","kg":7}`)
}

func TestBrokenWorkbooksAreRefused(t *testing.T) {
	u := onMongo(t)
	var huge bytes.Buffer
	archive := zip.NewWriter(&huge)
	u.ok(errorOf(archive.Create("[Content_Types].xml")))
	u.ok(errorOf(archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: 5 << 30, Method: zip.Deflate})))
	u.ok(archive.Close())
	for cause, content := range map[string][]byte{
		"more than 4 GiB": huge.Bytes(), "is cut or": huge.Bytes()[:100], "save it as xlsx": []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
	} {
		u.writeBytes("book.xlsx", content)
		if p := u.startLoad("book.xlsx").wait().says(cause); p.code == 0 {
			t.Errorf("%s: it exits 0", cause)
		}
	}
}
