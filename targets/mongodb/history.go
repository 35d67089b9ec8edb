package mongodb

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// historyStore keeps each item as {_id, revision, stored, item}. The time is the server's.
type historyStore struct{ *Database }

// History implements target.Database.
func (d *Database) History() history.Store { return historyStore{d} }

func (d *Database) historyCollection() *mongo.Collection {
	return d.db.Collection(history.Collection, options.Collection().SetWriteConcern(writeconcern.Majority()))
}

func (d *Database) historyError(err error) error {
	if err = classify(err); target.KindOf(err) == target.Denied {
		return target.Faultf(target.Denied,
			"this user may not use the history: %w; "+
				"grant find, insert, update and remove on %s.%s (the readWrite role has them)",
			err, d.db.Name(), history.Collection)
	}
	return err
}

func (s historyStore) List(ctx context.Context, prefix string) ([]history.Item, error) {
	return s.find(ctx, bson.D{{Key: "$gte", Value: prefix}, {Key: "$lt", Value: prefix + "~"}})
}

func (s historyStore) Get(ctx context.Context, ids []string) ([]history.Item, error) {
	return s.find(ctx, bson.D{{Key: "$in", Value: ids}})
}

// find uses only the plainest query, as the services that imitate MongoDB lack $$NOW, or an index to sort by.
func (s historyStore) find(ctx context.Context, idCondition bson.D) ([]history.Item, error) {
	var found []struct {
		ID       string `bson:"_id"`
		Revision string
		Item     bson.Raw
		Stored   time.Time
	}
	var now time.Time
	var asking errgroup.Group // at once, as each costs a round trip
	asking.Go(func() error {
		server, err := s.recentHello(ctx)
		now = server.now()
		return err
	})
	asking.Go(func() error {
		const inOneReply = 1001
		cursor, err := s.historyCollection().Find(ctx,
			bson.D{{Key: "_id", Value: idCondition}}, options.Find().SetBatchSize(inOneReply))
		if err == nil {
			err = cursor.All(ctx, &found)
		}
		return s.historyError(err)
	})
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	items := make([]history.Item, len(found))
	for i, f := range found {
		items[i] = history.Item{ID: f.ID, Body: f.Item, Revision: f.Revision, Age: max(now.Sub(f.Stored), 0)}
	}
	slices.SortFunc(items, func(a, b history.Item) int { return strings.Compare(a.ID, b.ID) })
	return items, nil
}

// Put goes through RunCommand, like the data, so that one try is one request with a server deadline.
func (s historyStore) Put(ctx context.Context, items []history.Item) error {
	revision := rand.Text()[:16]
	var updates, deletes []bsoncore.Value
	for _, item := range items {
		filter := bsoncore.NewDocumentBuilder().AppendString("_id", item.ID).AppendString("revision", item.Revision).Build()
		statement := bsoncore.NewDocumentBuilder().AppendDocument("q", filter)
		if item.Body == nil {
			deletes = append(deletes, embedded(statement.AppendInt32("limit", 1)))
			continue
		}
		statement.AppendBoolean("upsert", item.Revision == "").StartDocument("u").
			StartDocument("$set").AppendString("revision", revision).AppendDocument("item", item.Body).FinishDocument().
			StartDocument("$currentDate").AppendBoolean("stored", true).FinishDocument().FinishDocument()
		updates = append(updates, embedded(statement))
	}
	if err := s.putAll(ctx, "update", "updates", updates); err != nil {
		return err
	}
	if err := s.putAll(ctx, "delete", "deletes", deletes); err != nil {
		return err
	}
	for i := range items {
		items[i].Revision = revision
	}
	return nil
}

func embedded(b *bsoncore.DocumentBuilder) bsoncore.Value {
	return document.Object(b.Build())
}

func (s historyStore) putAll(ctx context.Context, command, list string, statements []bsoncore.Value) error {
	if len(statements) == 0 {
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = bsoncore.BuildArray((*buffer)[:0], statements...)
	var reply struct{ N int }
	err := s.db.RunCommand(ctx, bson.D{
		{Key: command, Value: history.Collection}, {Key: list, Value: rawArray(*buffer)},
		{Key: "ordered", Value: false},
		{Key: "writeConcern", Value: bson.M{"w": writeconcern.WCMajority}},
	}).Decode(&reply)
	exception, _ := errors.AsType[mongo.WriteException](err)
	if s.mayHideConcernError(exception, len(statements)) {
		if err := confirmDuplicates(ctx, s.historyCollection(), idsOfStatements(statements)); err != nil {
			return s.historyError(err)
		}
	}
	if exception.WriteConcernError == nil && exception.HasErrorCode(codeDuplicateKey) || err == nil && reply.N < len(statements) {
		return history.ErrConflict
	}
	return s.historyError(err)
}

func idsOfStatements(statements []bsoncore.Value) (ids []bsoncore.Value) {
	for _, statement := range statements {
		ids = append(ids, statement.Document().Lookup("q", "_id"))
	}
	return ids
}

// Idle waits a moment for the server to close the client's sockets. With none left, nothing of that
// client's can arrive. Behind a router there may be other routers, so there is no telling.
func (s historyStore) Idle(ctx context.Context, connectionID string) bool {
	if server, err := s.hello(ctx); err != nil || server.isRouter() {
		return false
	}
	// Without allUsers only this user's connections show, so another user's run must not pass for gone.
	allUsers := true
	for range 20 {
		cursor, err := s.client.Database("admin").Aggregate(ctx, bson.A{
			bson.M{"$currentOp": bson.M{"idleConnections": true, "allUsers": allUsers}},
			bson.M{"$match": bson.M{"appName": bson.Regex{Pattern: appNameOf(connectionID) + "$"}}},
			bson.M{"$count": "connections"},
		})
		if isDeclined(err) && allUsers && strings.HasPrefix(connectionID, s.userTag) {
			allUsers = false
			continue
		}
		var counts []bson.Raw
		if err != nil || cursor.All(ctx, &counts) != nil {
			return false
		}
		if len(counts) == 0 {
			return true
		}
		if backoff.Sleep(ctx, 25*time.Millisecond) != nil {
			break
		}
	}
	return false
}
