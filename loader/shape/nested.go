package shape

import (
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// nestedArrayField holds an array that stood directly in another: [[1]] becomes [{"values":[1]}].
const nestedArrayField = "values"

func appendUnnested(dst, doc []byte, isArray bool) []byte {
	dst, start := document.Open(dst)
	for field := range document.Fields(doc) {
		switch holdsArray := field.Value.Type == bsoncore.TypeArray; {
		case isArray && holdsArray:
			var wrapper int
			dst, wrapper = document.Open(document.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, field.Name))
			dst = appendUnnested(bsoncore.AppendHeader(dst, bsoncore.TypeArray, nestedArrayField), field.Value.Data, true)
			dst = document.Close(dst, wrapper)
		case document.IsContainer(field.Value):
			dst = appendUnnested(document.AppendHeader(dst, field.Value.Type, field.Name), field.Value.Data, holdsArray)
		default:
			dst = append(dst, field.Raw...)
		}
	}
	return document.Close(dst, start)
}
