package source

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"
)

var (
	urlParts = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+]+)://([^/?]*)([^?]*)\??(.*)$`)
	// Parameters that say who asks, or how, and so may change while the file stays the same.
	accessParameter = regexp.MustCompile(`(?i)^(x-amz-.*|x-goog-.*|signature|expires|key-pair-id|awsaccesskeyid|googleaccessid|` +
		`(access_|auth_|api_)?token|api_?key|secret|password|sig)$`)
	azureParameter = regexp.MustCompile(`^(s[eptvr]|spr|sk.{1,3})$`)
)

// Redact returns a source as it may be shown: a URL loses its user, password and query.
func Redact(source string) string {
	parts := urlParts.FindStringSubmatch(source)
	if parts == nil {
		return source
	}
	if _, err := url.Parse(parts[1] + "://" + parts[2]); err != nil {
		return parts[1] + "://…" // the password cannot be told from the rest
	}
	return strings.ToLower(parts[1]) + "://" + parts[2][strings.LastIndexByte(parts[2], '@')+1:] + parts[3]
}

// splitURL parts a source that is a URL into its server, with the query, and the pattern of its path.
func splitURL(source string) (server *url.URL, pattern string, err error) {
	parts := urlParts.FindStringSubmatch(source)
	server, err = url.Parse(strings.TrimSuffix(parts[1]+"://"+parts[2]+"?"+parts[4], "?"))
	if err != nil {
		return nil, "", fmt.Errorf("%w: %s is not a valid URL; percent-encode any / ? # @ or %% in its password",
			ErrNoFiles, Redact(source))
	}
	pattern = parts[3]
	if strings.HasPrefix(server.Scheme, "http") { // whose servers may tell %2F from a slash
		pattern, _, _ = strings.Cut(pattern, "#")
	} else if plain, err := url.PathUnescape(pattern); err == nil { // or a bare % means itself
		pattern = plain
	}
	return server, cmp.Or(pattern, "/"), nil
}

// identityQuery returns what, beside host and path, tells a server's files apart.
func identityQuery(server *url.URL) string {
	query := server.Query()
	if !strings.HasPrefix(server.Scheme, "http") { // other schemes have only settings there, but each account may see its own tree
		return server.User.Username() + query.Get("endpoint")
	}
	signedByAzure := query.Has("sig")
	signedByCloudFront := query.Has("Key-Pair-Id")
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return accessParameter.MatchString(name) ||
			signedByAzure && azureParameter.MatchString(name) || signedByCloudFront && name == "Policy"
	})
	return query.Encode()
}

// querySuffix hides a query, which may hold a secret under any name.
func querySuffix(query string) string {
	if query == "" {
		return ""
	}
	return fmt.Sprintf("?%016x", xxh3.HashString(query))
}

var hashedQuery = regexp.MustCompile(`\?[0-9a-f]{16}`)

// cutQuery parts an identity from its querySuffix. That of an archive stands before the name of its member.
func cutQuery(identity string) (plain, suffix string) {
	if !urlParts.MatchString(identity) {
		return filepath.ToSlash(identity), ""
	}
	suffix = hashedQuery.FindString(identity)
	return strings.Replace(identity, suffix, "", 1), suffix
}

// Path returns the file's absolute path with slashes, or its URL without a query.
func (f *File) Path() string {
	plain, _ := cutQuery(f.Identity)
	return plain
}
