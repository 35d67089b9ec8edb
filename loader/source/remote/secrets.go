package remote

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secretsOf returns the parts of requests that must not be shown if a server repeats them.
func secretsOf(requests ...*http.Request) (secrets []string) {
	for _, request := range requests {
		for pair := range strings.SplitSeq(request.URL.RawQuery, "&") {
			_, value, _ := strings.Cut(pair, "=")
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, pair, value, decoded, url.QueryEscape(value), url.QueryEscape(decoded))
		}
		for _, values := range request.Header {
			for _, value := range values {
				secrets = append(secrets, value)
				secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool {
					return strings.ContainsRune(" ;=", r)
				})...)
			}
		}
		_, password, _ := request.BasicAuth()
		secrets = append(secrets, password)
	}
	const shortest = 4 // a shorter value, as in page=1, would blot out parts of other words
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
}

// withoutSecrets blots the secrets out, however they are escaped, and leaves the rest as it is spelled.
func withoutSecrets(text string, secrets []string) string {
	const mostLayers = 3 // as for an address in JSON that is itself a string in JSON
	written := spelling{text: text, starts: make([]int, len(text)+1)}
	for i := range written.starts {
		written.starts[i] = i
	}
	isSecret := make([]bool, len(text))
	written.mark(secrets, mostLayers, isSecret)
	var shown strings.Builder
	for i := range len(text) {
		switch {
		case !isSecret[i]:
			shown.WriteByte(text[i])
		case i == 0 || !isSecret[i-1]:
			shown.WriteString("…")
		}
	}
	return shown.String()
}

// spelling is a server's text with some layers of escapes undone.
type spelling struct {
	text   string
	starts []int // where each byte, and the end, are in the text as it was written
}

// escaping is one way to escape characters. Its decode takes a match of its pattern.
type escaping struct {
	pattern *regexp.Regexp
	decode  func(escape string) string
}

var escapings = []escaping{
	{regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\u[[:xdigit:]]{4}|\\["\\/bfnrt]`),
		func(escape string) (plain string) {
			_ = json.Unmarshal([]byte(`"`+escape+`"`), &plain) // the pattern has checked it
			return plain
		}},
	{regexp.MustCompile(`%[[:xdigit:]]{2}`), func(escape string) string {
		plain, _ := url.PathUnescape(escape) // the pattern has checked it
		return plain
	}},
}

// mark sets isSecret for the written bytes that spell a secret, here or under so many more layers.
func (s spelling) mark(secrets []string, layers int, isSecret []bool) {
	for _, secret := range secrets {
		for end := 0; strings.Contains(s.text[end:], secret); {
			start := end + strings.Index(s.text[end:], secret)
			end = start + len(secret)
			for i := s.starts[start]; i < s.starts[end]; i++ {
				isSecret[i] = true
			}
		}
	}
	for _, kind := range escapings {
		if layers > 0 && kind.pattern.MatchString(s.text) {
			s.unescaped(kind).mark(secrets, layers-1, isSecret)
		}
	}
}

func (s spelling) unescaped(kind escaping) spelling {
	var text strings.Builder
	var starts []int
	done := 0
	for _, match := range kind.pattern.FindAllStringIndex(s.text, -1) {
		start, end := match[0], match[1]
		plain := kind.decode(s.text[start:end])
		text.WriteString(s.text[done:start] + plain)
		starts = append(starts, s.starts[done:start]...)
		starts = append(starts, slices.Repeat(s.starts[start:start+1], len(plain))...)
		done = end
	}
	return spelling{text: text.String() + s.text[done:], starts: append(starts, s.starts[done:]...)}
}
