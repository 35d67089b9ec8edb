package export

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/docload/docload/loader"
)

// DefaultMaxExports is how many exports a Server runs at once unless told otherwise.
const DefaultMaxExports = 4

// A client that takes nothing for this long loses its place.
const stalledClient = 2 * time.Minute

// Server offers collections as GET /export/NAME?since=…&until=….
type Server struct {
	Collections []loader.Target
	Token       string // the bearer token; with none, every request is refused
	Options     Options
	MaxExports  int
	Log         *slog.Logger
}

// Handler returns the server's one endpoint.
func (s Server) Handler() http.Handler {
	s.Log = cmp.Or(s.Log, slog.New(slog.DiscardHandler))
	slots := make(chan struct{}, cmp.Or(s.MaxExports, DefaultMaxExports))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /export/{name...}", func(w http.ResponseWriter, r *http.Request) {
		if !s.authorizes(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		source := s.collection(r.PathValue("name"))
		if source == nil {
			http.Error(w, "no such collection is served", http.StatusNotFound)
			return
		}
		options, err := s.optionsOf(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			s.stream(w, r, source, options)
		default:
			w.Header().Set("Retry-After", "2")
			http.Error(w, "too many exports are running; try again shortly", http.StatusTooManyRequests)
		}
	})
	return mux
}

func (s Server) authorizes(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(token))
	wanted := sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && strings.EqualFold(scheme, "Bearer") && s.Token != ""
}

func (s Server) collection(name string) loader.Target {
	for _, collection := range s.Collections {
		if collection.Name() == name {
			return collection
		}
	}
	return nil
}

func (s Server) optionsOf(r *http.Request) (Options, error) {
	options := s.Options
	if err := r.ParseForm(); err != nil {
		return options, err
	}
	for name, values := range r.Form {
		if name != "since" && name != "until" || len(values) > 1 {
			return options, fmt.Errorf("the parameters are since and until, once each, not %q", name)
		}
	}
	options.Since = r.Form.Get("since")
	options.Until = r.Form.Get("until")
	return options, options.Check()
}

var acceptsGzip = regexp.MustCompile(`(?i)(^|,)\s*gzip\s*(;\s*q=(1|0\.\d*[1-9])[\d.]*\s*)?(,|$)`)

func (s Server) stream(w http.ResponseWriter, r *http.Request, source loader.Target, options Options) {
	header := w.Header()
	header.Set("Content-Type", "application/x-ndjson")
	header.Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(source.Name()) + ".ndjson"}))
	header.Set("Cache-Control", "no-store")
	header.Set("Vary", "Accept-Encoding")
	if r.Method == http.MethodHead {
		return
	}
	out := &lines{to: patientWriter{w}}
	finish := func() error { return nil }
	if acceptsGzip.MatchString(r.Header.Get("Accept-Encoding")) {
		header.Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(out.to)
		out.to, finish = compressor, compressor.Close
	}
	count, err := each(r.Context(), source, options, out.add)
	if err == nil {
		err = cmp.Or(out.end(), finish())
	}
	switch {
	case err == nil:
		s.Log.Info("exported "+source.Name(), "documents", count, "client", r.RemoteAddr)
		return
	case r.Context().Err() != nil:
		s.Log.Info("the client left during an export of "+source.Name(), "client", r.RemoteAddr)
	default:
		s.Log.Warn(fmt.Sprintf("an export of %s failed: %v", source.Name(), err), "client", r.RemoteAddr)
	}
	if out.started {
		if !r.ProtoAtLeast(1, 1) { // where a cut looks like the end
			_, _ = io.WriteString(out.to, failureMark)
		}
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler) // which is how net/http cuts a response
	}
	header.Del("Content-Encoding")
	header.Del("Content-Disposition")
	http.Error(w, "the database could not be read", http.StatusBadGateway)
}

type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stalledClient))
	return w.ResponseWriter.Write(p)
}
