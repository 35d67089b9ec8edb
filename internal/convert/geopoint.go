package convert

import (
	"cmp"
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// toGeoPoint reads "latitude,longitude", an object that names the two, or GeoJSON, whose arrays have
// the longitude first. The argument turns the order of text or an array around.
func toGeoPoint(r request) ([]byte, bsoncore.Type, error) {
	if _, ok := document.AsGeoPoint(r.value); ok {
		return r.unchanged()
	}
	var pair []bsoncore.Value
	order := r.argument
	switch r.value.Type {
	case bsoncore.TypeString:
		for part := range strings.SplitSeq(strings.Trim(r.asText(), "()"), ",") {
			pair = append(pair, document.String(part))
		}
	case bsoncore.TypeArray:
		pair, _ = r.value.Array().Values()
		order = cmp.Or(order, "lnglat")
	case bsoncore.TypeEmbeddedDocument:
		pair, order = namedCoordinates(r.value.Data)
	}
	if len(pair) != 2 {
		return nil, 0, errors.New(`write "latitude,longitude", {"lat":…,"lng":…} or a GeoJSON point, with nothing else in it`)
	}
	if order == "lnglat" {
		pair[0], pair[1] = pair[1], pair[0]
	}
	latitude, latitudeErr := request{value: pair[0]}.asDouble()
	longitude, longitudeErr := request{value: pair[1]}.asDouble()
	point := document.GeoPoint{Latitude: latitude, Longitude: longitude}
	dst, kind := r.values.AppendGeoPoint(r.dst, point)
	return dst, kind, cmp.Or(latitudeErr, longitudeErr, point.Check())
}

func namedCoordinates(object []byte) (pair []bsoncore.Value, order string) {
	pair = make([]bsoncore.Value, 2)
	for field := range document.Fields(object) {
		switch name := strings.ToLower(strings.TrimLeft(string(field.Name), "@_")); {
		case name == "lat" || name == "latitude":
			pair[0] = field.Value
		case name == "lng" || name == "lon" || name == "long" || name == "longitude":
			pair[1] = field.Value
		case name == "coordinates" && field.Value.Type == bsoncore.TypeArray && order == "":
			if pair, _ = field.Value.Array().Values(); len(pair) != 2 {
				return nil, ""
			}
			order = "lnglat"
		case name != "type" || !field.Value.Equal(document.String("Point")):
			return nil, "" // it would be lost
		}
	}
	return pair, order
}
