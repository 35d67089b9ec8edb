package xlsx

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/format"
)

// chosen returns the sheet with a name, or else those that have data. Hidden ones count only where no other has.
func (w *workbook) chosen(name string) (shown []sheet, hidden []string, err error) {
	if name != "" {
		at := slices.IndexFunc(w.sheets, func(s sheet) bool { return strings.EqualFold(s.name, name) })
		if at < 0 {
			return nil, nil, askWhichSheet(fmt.Sprintf("the workbook has no sheet %q", name), w.sheets)
		}
		return w.sheets[at : at+1], nil, nil
	}
	for _, s := range w.sheets {
		switch hasData, err := w.hasData(s); {
		case err != nil:
			return nil, nil, err
		case hasData && s.isHidden:
			hidden = append(hidden, s.name)
		case hasData:
			shown = append(shown, s)
		}
	}
	if shown == nil && hidden != nil {
		return nil, nil, askWhichSheet("only hidden sheets have data", w.sheets)
	}
	return shown, hidden, nil
}

func (w *workbook) hasData(s sheet) (bool, error) {
	tokens, err := w.tokensOf(s.member)
	for err == nil {
		if err = tokens.Next(); err == nil && (tokens.Is("v") || tokens.Is("is") || tokens.Is("f")) {
			return true, nil
		}
	}
	if err != io.EOF {
		return false, damaged(err)
	}
	return false, nil
}

func askWhichSheet(found string, sheets []sheet, others ...usage.Choice) error {
	const mostOffered = 20
	var choices []usage.Choice
	for _, s := range sheets[:min(len(sheets), mostOffered)] {
		choices = append(choices, usage.Choice{Flag: "--sheet " + usage.Quote(s.name), Effect: "load that one"})
	}
	return usage.Ask(found, append(choices, others...)...)
}

func describeHidden(names []string) (notes []string) {
	for _, name := range names {
		notes = append(notes, fmt.Sprintf("the hidden sheet %q, which --sheet loads", name))
	}
	return notes
}

// defaultName matches what spreadsheets in common languages call a new sheet.
var defaultName = regexp.MustCompile(`(?i)^(sheet|tabelle|feuil|feuille|hoja|foglio|blad|planilha|folha|arkusz|list|лист|ark|taul|sayfa|工作表|シート) ?1?$`)

func survey(content format.Content, options format.Options) (found format.Survey, err error) {
	w, err := readWorkbook(content)
	if err != nil {
		return found, err
	}
	shown, hidden, err := w.chosen(options.Sheet)
	for _, s := range shown {
		found.Parts = append(found.Parts, format.Part{
			Name:      s.name,
			IsUnnamed: len(shown) == 1 && defaultName.MatchString(s.name),
		})
	}
	found.LeftOut = describeHidden(hidden)
	return found, err
}
