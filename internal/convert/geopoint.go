package convert

import (
	"cmp"
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// toGeoPoint reads "latitude,longitude", an object that names the two, or GeoJSON, whose arrays have
// the longitude first and may end in an altitude. The argument turns the order of text or an array
// around.
func toGeoPoint(r request) ([]byte, bsoncore.Type, error) {
	if _, ok := document.AsGeoPoint(r.value); ok {
		return r.unchanged()
	}
	var coordinates []bsoncore.Value
	order := r.argument
	switch r.value.Type {
	case bsoncore.TypeString:
		for part := range strings.SplitSeq(strings.Trim(r.asText(), "()"), ",") {
			coordinates = append(coordinates, document.String(part))
		}
	case bsoncore.TypeArray:
		coordinates, _ = r.value.Array().Values()
		order = cmp.Or(order, "lnglat")
	case bsoncore.TypeEmbeddedDocument:
		coordinates, order = namedCoordinates(r.value.Data)
	}
	hasAltitude := len(coordinates) == 3 && coordinates[2].IsNumber() // never in text, where a third part may come of a decimal comma
	if len(coordinates) != 2 && !hasAltitude {
		return nil, 0, errors.New(`write "latitude,longitude", {"lat":…,"lng":…} or a GeoJSON point, with nothing else in it`)
	}
	if order == "lnglat" {
		coordinates[0], coordinates[1] = coordinates[1], coordinates[0]
	}
	latitude, latitudeErr := request{value: coordinates[0]}.asDouble()
	longitude, longitudeErr := request{value: coordinates[1]}.asDouble()
	point := document.GeoPoint{Latitude: latitude, Longitude: longitude}
	if err := cmp.Or(latitudeErr, longitudeErr, point.Check()); err != nil {
		return nil, 0, err
	}
	if hasAltitude {
		r.values.Warnings.Add(r.field,
			"the altitude is dropped, as a geopoint has none; to keep it, leave the field without --type", 1)
	}
	dst, kind := r.values.AppendGeoPoint(r.dst, point)
	return dst, kind, nil
}

func namedCoordinates(object []byte) (coordinates []bsoncore.Value, order string) {
	coordinates = make([]bsoncore.Value, 2)
	for field := range document.Fields(object) {
		switch name := strings.ToLower(strings.TrimLeft(string(field.Name), "@_")); {
		case name == "lat" || name == "latitude":
			coordinates[0] = field.Value
		case name == "lng" || name == "lon" || name == "long" || name == "longitude":
			coordinates[1] = field.Value
		case name == "coordinates" && field.Value.Type == bsoncore.TypeArray && order == "":
			coordinates, _ = field.Value.Array().Values()
			if len(coordinates) < 2 {
				return nil, ""
			}
			order = "lnglat"
		case name != "type" || !field.Value.Equal(document.String("Point")):
			return nil, "" // it would be lost
		}
	}
	return coordinates, order
}
