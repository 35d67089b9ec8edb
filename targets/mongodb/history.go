package mongodb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/docload/docload/internal/backoff"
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
		return &target.Fault{Kind: target.Denied, Err: fmt.Errorf(
			"this user may not use the history; grant find, insert, update and remove on %s.%s (the readWrite role has them)", d.db.Name(), history.Collection)}
	}
	return err
}

func (s historyStore) List(ctx context.Context, prefix string) ([]history.Item, error) {
	cursor, err := s.historyCollection().Find(ctx,
		bson.D{{Key: "_id", Value: bson.D{{Key: "$gte", Value: prefix}, {Key: "$lt", Value: prefix + "~"}}}},
		options.Find().SetSort(bson.D{{Key: "_id", Value: 1}}).SetProjection(bson.M{
			"revision": 1, "item": 1, "age": bson.M{"$subtract": bson.A{"$$NOW", "$stored"}},
		}))
	var found []struct {
		ID       string `bson:"_id"`
		Revision string
		Item     bson.Raw
		Age      int64
	}
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	items := make([]history.Item, len(found))
	for i, f := range found {
		items[i] = history.Item{ID: f.ID, Body: f.Item, Revision: f.Revision, Age: time.Duration(f.Age) * time.Millisecond}
	}
	return items, s.historyError(err)
}

// Put goes through RunCommand, like the data, so that one try is one request with a server deadline.
func (s historyStore) Put(ctx context.Context, items []history.Item) error {
	revision := rand.Text()[:16]
	var updates, deletes bson.A
	for _, item := range items {
		filter := bson.D{{Key: "_id", Value: item.ID}, {Key: "revision", Value: item.Revision}}
		if item.Body == nil {
			deletes = append(deletes, bson.M{"q": filter, "limit": 1})
			continue
		}
		updates = append(updates, bson.M{"q": filter, "upsert": item.Revision == "", "u": bson.M{
			"$set": bson.M{"revision": revision, "item": item.Body}, "$currentDate": bson.M{"stored": true},
		}})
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

func (s historyStore) putAll(ctx context.Context, command, list string, statements bson.A) error {
	if len(statements) == 0 {
		return nil
	}
	var reply struct{ N int }
	err := s.db.RunCommand(ctx, bson.D{
		{Key: command, Value: history.Collection}, {Key: list, Value: statements},
		{Key: "writeConcern", Value: bson.M{"w": writeconcern.WCMajority}},
	}).Decode(&reply)
	exception, _ := errors.AsType[mongo.WriteException](err)
	if exception.WriteConcernError == nil && exception.HasErrorCode(codeDuplicateKey) || err == nil && reply.N < len(statements) {
		return history.ErrConflict
	}
	return s.historyError(err)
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
		if target.KindOf(classify(err)) == target.Denied && allUsers && strings.HasPrefix(connectionID, s.userTag) {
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
