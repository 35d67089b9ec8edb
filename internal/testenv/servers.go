package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

var mongoFlags = []string{"--bind_ip", "127.0.0.1", "--port", "{port}",
	"--nounixsocket", "--quiet", "--setParameter", "enableTestCommands=1"}

// StartMongod starts a standalone server, with fail points enabled.
func StartMongod(args ...string) (*Server, error) {
	return Start("mongod", nil, append(append([]string{"--dbpath", "{dir}"}, mongoFlags...), args...)...)
}

// Mongod returns the standalone server that a process's tests share.
var Mongod = sync.OnceValues(func() (*Server, error) { return StartMongod() })

// Emulator returns the Firestore emulator that a process's tests share, and points the clients at it.
var Emulator = sync.OnceValues(func() (*Server, error) {
	// The launcher runs $JAVA, which thus takes its place and can be killed.
	s, err := Start("cloud_firestore_emulator", []string{"JAVA=exec java"}, "start", "--host", "127.0.0.1", "--port", "{port}")
	if err != nil {
		return nil, err
	}
	return s, os.Setenv("FIRESTORE_EMULATOR_HOST", s.Address)
})

// Admin runs a command on one server.
func Admin(ctx context.Context, address string, command bson.D) (bson.Raw, error) {
	client, err := mongo.Connect(options.Client().SetHosts([]string{address}).SetDirect(true))
	if err != nil {
		return nil, err
	}
	defer client.Disconnect(ctx) //nolint:errcheck // the command's error is the news
	return client.Database("admin").RunCommand(ctx, command).Raw()
}

// Cluster is a replica set, or a router with all that is behind it.
type Cluster struct {
	Servers []*Server
	Hosts   string // as a connection string has them
}

// Stop stops all its servers.
func (c *Cluster) Stop() {
	for _, s := range c.Servers {
		s.Stop()
	}
}

// Primary waits for a member to be primary.
func (c *Cluster) Primary() (primary *Server, err error) {
	err = Eventually(time.Minute, func(ctx context.Context) error {
		for _, primary = range c.Servers {
			reply, _ := Admin(ctx, primary.Address, bson.D{{Key: "hello", Value: 1}})
			if is, _ := reply.Lookup("isWritablePrimary").BooleanOK(); is {
				return nil
			}
		}
		return errors.New("no member is primary")
	})
	return primary, err
}

// StartReplicaSet starts a replica set and waits for its first election.
func StartReplicaSet(name string, size int, args ...string) (*Cluster, error) {
	c := &Cluster{}
	var members bson.A
	var hosts []string
	for i := range size {
		s, err := StartMongod(append([]string{"--replSet", name, "--oplogSize", "1000"}, args...)...)
		if err != nil {
			return nil, err
		}
		c.Servers = append(c.Servers, s)
		hosts = append(hosts, s.Address)
		members = append(members, bson.M{"_id": i, "host": s.Address})
	}
	c.Hosts = strings.Join(hosts, ",")
	config := bson.M{
		"_id":      name,
		"members":  members,
		"settings": bson.M{"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500},
	}
	if _, err := Admin(context.Background(), hosts[0], bson.D{{Key: "replSetInitiate", Value: config}}); err != nil {
		return nil, err
	}
	_, err := c.Primary()
	return c, err
}

// StartSharded starts a router over two shards.
func StartSharded() (*Cluster, error) {
	c, sets := &Cluster{}, map[string]*Cluster{}
	for name, role := range map[string]string{"config": "--configsvr", "a": "--shardsvr", "b": "--shardsvr"} {
		set, err := StartReplicaSet(name, 1, role)
		if err != nil {
			return nil, err
		}
		sets[name] = set
		c.Servers = append(c.Servers, set.Servers...)
	}
	router, err := Start("mongos", nil, append([]string{"--configdb", "config/" + sets["config"].Hosts}, mongoFlags...)...)
	if err != nil {
		return nil, err
	}
	c.Servers = append(c.Servers, router)
	c.Hosts = router.Address
	for _, name := range []string{"a", "b"} {
		if _, err := Admin(context.Background(), c.Hosts, bson.D{{
			Key:   "addShard",
			Value: fmt.Sprintf("%s/%s", name, sets[name].Hosts),
		}}); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Serve offers a folder over one of rclone's protocols: http, ftp, sftp or s3.
func Serve(protocol, dir string, args ...string) (*Server, error) {
	return Start("rclone", nil, append([]string{"serve", protocol, dir, "--addr", "{address}",
		"--config", "", "--cache-dir", "{dir}", "--dir-cache-time", "0s"}, args...)...)
}
