package document

import "time"

// ParseTime reads an ISO 8601 date or time, and the near forms that databases and spreadsheets write:
// a space for the T or before the zone, UTC for the Z, and 2031/2/3. Text with no zone is read as UTC.
//
// It runs on every record, so it reads the text once. Trying layouts in turn allocates for each miss.
func ParseTime(text []byte) (t time.Time, hasZone, ok bool) {
	p := timeParser{rest: text}
	day, isCompact := p.date()
	if p.failed {
		return time.Time{}, false, false
	}
	if len(p.rest) == 0 {
		return day, false, !isCompact // eight digits alone may be any number
	}
	p.require(p.accept('T') || p.accept(' '))
	sinceMidnight := p.clock(isCompact)
	hasZone = len(p.rest) > 0
	if hasZone {
		sinceMidnight -= p.offset()
	}
	return day.Add(sinceMidnight), hasZone, !p.failed && len(p.rest) == 0
}

// timeParser consumes the parts of a time. After one has failed, what the others return means nothing.
type timeParser struct {
	rest   []byte
	failed bool
}

// date also reports whether the text has the form with no separators, as in 20310203T040506.
func (p *timeParser) date() (midnight time.Time, isCompact bool) {
	var month, day int
	year := p.number(4, 9999)
	switch {
	case p.accept('-'):
		month = p.number(2, 12)
		p.require(p.accept('-'))
		day = p.number(2, 31)
	case p.accept('/'):
		month = p.unpadded(12)
		p.require(p.accept('/'))
		day = p.unpadded(31)
	default:
		isCompact = true
		month = p.number(2, 12)
		day = p.number(2, 31)
	}
	midnight = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	p.require(month > 0 && midnight.Day() == day) // time.Date turns 30 February into a day of March
	return midnight, isCompact
}

func (p *timeParser) clock(isCompact bool) time.Duration {
	hour := p.unpadded(23)
	p.require(isCompact || p.accept(':'))
	minute := p.number(2, 59)
	clock := time.Duration(hour*60+minute) * time.Minute
	if isCompact || p.accept(':') {
		clock += p.seconds()
	}
	return clock
}

func (p *timeParser) seconds() time.Duration {
	seconds := time.Duration(p.number(2, 59)) * time.Second
	if p.accept('.') || p.accept(',') {
		p.require(p.hasDigit(0))
		for unit := time.Second / 10; p.hasDigit(0); unit /= 10 {
			seconds += time.Duration(p.rest[0]-'0') * unit
			p.rest = p.rest[1:]
		}
	}
	return seconds
}

// offset reads a zone, and returns how far it is ahead of UTC.
func (p *timeParser) offset() time.Duration {
	p.accept(' ')
	switch {
	case p.accept('Z'):
		return 0
	case p.accept('+'):
		return p.hoursAndMinutes()
	case p.accept('-'):
		return -p.hoursAndMinutes()
	}
	p.require(p.accept('U') && p.accept('T') && p.accept('C'))
	return 0
}

func (p *timeParser) hoursAndMinutes() time.Duration {
	minutes := 60 * p.number(2, 23)
	if p.accept(':') || p.hasDigit(0) {
		minutes += p.number(2, 59)
	}
	return time.Duration(minutes) * time.Minute
}

// unpadded reads a number of one digit or two.
func (p *timeParser) unpadded(most int) int {
	if p.hasDigit(1) {
		return p.number(2, most)
	}
	return p.number(1, most)
}

func (p *timeParser) number(digits, most int) int {
	n := 0
	for i := range digits {
		if !p.hasDigit(i) {
			p.failed = true
			return 0
		}
		n = n*10 + int(p.rest[i]-'0')
	}
	p.rest = p.rest[digits:]
	p.require(n <= most)
	return n
}

func (p *timeParser) hasDigit(at int) bool {
	return at < len(p.rest) && '0' <= p.rest[at] && p.rest[at] <= '9'
}

// accept consumes the character if it comes next. A capital letter stands for either case.
func (p *timeParser) accept(c byte) bool {
	if len(p.rest) == 0 {
		return false
	}
	next := p.rest[0]
	if next >= 'a' {
		next -= 'a' - 'A'
	}
	if next != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *timeParser) require(condition bool) {
	if !condition {
		p.failed = true
	}
}
