package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/docload/docload/export"
	"github.com/docload/docload/loader"
)

// A filter that no index serves can take this long to find its first documents.
const exportTimeout = 2 * time.Minute

func (a *app) export(ctx context.Context) error {
	s := a.settings
	s.Export.Retry.Timeout = cmp.Or(s.Export.Retry.Timeout, exportTimeout)
	s.Export.Log = a.console.logger()
	if len(s.Collections) == 0 {
		return a.exportDatabase(ctx)
	}
	return a.withTarget(ctx, "--from", s.From, func(source loader.Target) (err error) {
		var count int64
		names := []string{"standard output"}
		if (s.Output == "" || s.Output == "-") && s.Split == 0 {
			count, err = export.Write(ctx, source, s.Export, os.Stdout)
		} else {
			count, names, err = export.Files(ctx, source, s.Export, s.Output, s.Split)
		}
		if err != nil {
			return err
		}
		line := fmt.Sprintf("exported %s from %s, to %s", plural(count, "document"), source, firstAndLast(names))
		if source.Limits().Path != "" && !s.Export.Recursive {
			line += "; any subcollections are left out, and --recursive adds them"
		}
		a.console.logger().Info(line)
		if count == 0 {
			a.console.logger().Warn("no document was found; check the collection's name and the filters")
		}
		return nil
	})
}

func firstAndLast(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return names[0] + " … " + names[len(names)-1]
}

func (a *app) exportDatabase(ctx context.Context) error {
	s, log := a.settings, a.console.logger()
	database, err := connect(ctx, "--from", s.From)
	if err != nil {
		return err
	}
	defer disconnect(ctx, database)
	backup, err := export.Database(ctx, database, s.Export, s.Output, s.Split)
	if err != nil {
		return err
	}
	if len(backup.LeftOut) > 0 {
		log.Warn("views are left out: " + strings.Join(backup.LeftOut, ", "))
	}
	if len(backup.Strays) > 0 {
		log.Warn(fmt.Sprintf("not of this export, though a load of the folder would take them too: %.500s",
			strings.Join(backup.Strays, ", ")))
	}
	log.Info(fmt.Sprintf("exported %s in %s, to %s",
		plural(backup.Documents, "document"), plural(len(backup.Collections), "collection"), firstAndLast(backup.Files)))
	return nil
}

func (a *app) serve(ctx context.Context) error {
	s, log := a.settings, a.console.logger()
	switch {
	case s.Token == "":
		return loader.Usagef("serve needs a bearer token: set DOCLOAD_TOKEN, or give --token")
	case len(s.Collections) == 0:
		return loader.Usagef("name the collections to serve with --collection")
	}
	server := export.Server{Token: s.Token, Options: s.Export, MaxExports: s.MaxExports, Log: log}
	const clientsPatience = 10 * time.Second
	server.Options.Retry = loader.Retry{
		Timeout: cmp.Or(s.Export.Retry.Timeout, exportTimeout),
		For:     cmp.Or(s.Export.Retry.For, clientsPatience),
	}
	database, err := connect(ctx, "--from", s.From)
	if err != nil {
		return err
	}
	defer disconnect(ctx, database)
	for name := range strings.SplitSeq(strings.Join(s.Collections, ","), ",") {
		source, err := loader.Open(database, name)
		if err != nil {
			return err
		}
		if _, err := loader.Reach(a.stopping, source); err != nil {
			return err
		}
		server.Collections = append(server.Collections, source)
	}
	running, err := listen(ctx, "--listen", s.Listen, "/export/"+server.Collections[0].Name(), server.Handler(), log)
	if err != nil {
		return err
	}
	<-a.stopping.Done()
	_ = running.Shutdown(ctx) // a second signal cuts the exports that are still running
	return errInterrupted
}

// listen serves in the background. An address with no host means loopback.
func listen(ctx context.Context, flag, address, path string, handler http.Handler, log *slog.Logger) (*http.Server, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, loader.Usagef("%s: %w", flag, err)
	}
	log.Info(fmt.Sprintf("serving http://%s%s", listener.Addr(), path))
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is shut down
	return server, nil
}
