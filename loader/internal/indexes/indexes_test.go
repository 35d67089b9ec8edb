package indexes

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/target"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"sku unique": "sku unique", " shop , -day  UNIQUE ": "shop,-day unique", "unique": "unique", "a, unique": "a,unique", `-"first name",a.b`: `-"first name",a.b`,
		"sku uniqe": "", "a,a": "", "a,": "", "": "", "sku:1": "", `{"sku":1}`: "", "--a": "",
	} {
		if index, isValid := parse(text); isValid != (want != "") || isValid && index.String() != want {
			t.Errorf("%q gives %q, %v", text, index, isValid)
		}
	}
}

func FuzzAnIndexIsWrittenAsItIsRead(f *testing.F) {
	f.Add(`shop,-"a b" unique`)
	f.Add("\"\va\" unique")
	f.Fuzz(func(t *testing.T, text string) {
		index, isValid := parse(text)
		if again, _ := parse(index.String()); isValid && !reflect.DeepEqual(index, again) {
			t.Fatalf("%q gives %+v, and then %+v", text, index, again)
		}
	})
}

// silentOnce never answers its first request to build.
type silentOnce struct {
	requests atomic.Int32
}

func (*silentOnce) MissingIndexes(_ context.Context, wanted []target.Index) ([]target.Index, error) {
	return wanted, nil
}

func (*silentOnce) BuildProgress(context.Context) string { return "" }

func (s *silentOnce) BuildIndexes(ctx context.Context, _ []target.Index) error {
	if s.requests.Add(1) == 1 {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(time.Hour)
	return nil
}

func TestABuildOutlastsTheTimeoutAndASilentConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
		defer cancel()
		log, server := slog.New(slog.DiscardHandler), &silentOnce{}
		caller := client.NewCaller(ctx, client.Retry{}, func() {}, log)
		plan, _ := NewPlan(ctx, server, caller, log, Settings{Wanted: []target.Index{target.UniqueOn([]string{"a"})}, Timeout: time.Minute})
		if err := plan.BuildFirst(ctx); err != nil || server.requests.Load() > 10 {
			t.Errorf("after %d requests: %v", server.requests.Load(), err)
		}
		time.Sleep(2 * time.Hour) // for the later requests
	})
}
