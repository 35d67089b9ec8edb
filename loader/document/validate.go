package document

import (
	"errors"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

var errMalformed = errors.New("invalid BSON: a length or a type is wrong; the file is damaged, so make it again")

// Validate returns nil if the bytes are one document that the other functions may trust.
func Validate(doc []byte) error { return validate(doc, 0) }

func validate(doc []byte, depth int) error {
	length, _, _ := bsoncore.ReadLength(doc)
	switch {
	case len(doc) < bsoncore.EmptyDocumentLength || int(length) != len(doc) || doc[len(doc)-1] != 0:
		return errMalformed
	case depth > MaxDepth:
		return ErrTooDeep
	}
	for rest := Elements(doc); len(rest) > 0; {
		name, after, isNamed := bsoncore.ReadKeyBytes(rest[1:])
		if !isNamed {
			return errMalformed
		}
		if !utf8.Valid(name) {
			return errInvalidText
		}
		size, err := validateValue(bsoncore.Type(rest[0]), after, depth)
		if err != nil {
			return Under(string(name), err)
		}
		rest = after[size:]
	}
	return nil
}

var errInvalidText = errors.New("the text is not valid UTF-8; mend it in the database that it came from")

// validateValue returns the size of the value with which the data begins.
func validateValue(kind bsoncore.Type, data []byte, depth int) (size int, err error) {
	stated, _, _ := bsoncore.ReadInt32(data)
	length := int(stated)
	switch kind {
	case bsoncore.TypeString, bsoncore.TypeJavaScript, bsoncore.TypeSymbol:
		if length < 1 || length > len(data)-4 || data[3+length] != 0 {
			return 0, errMalformed
		}
		return 4 + length, validText(data[4 : 3+length])
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		if length < 0 || length > len(data) {
			return 0, errMalformed
		}
		return length, validate(data[:length], depth+1)
	case bsoncore.TypeBinary:
		return validateBinary(data, length)
	case bsoncore.TypeCodeWithScope:
		if length < 4 || length > len(data) {
			return 0, errMalformed
		}
		if size, err = validateValue(bsoncore.TypeString, data[4:length], depth); err != nil {
			return 0, err
		}
		return length, validate(data[4+size:length], depth+1)
	case bsoncore.TypeDBPointer:
		if size, err = validateValue(bsoncore.TypeString, data, depth); err != nil {
			return 0, err
		}
		id, err := validateValue(bsoncore.TypeObjectID, data[size:], depth)
		return size + id, err
	}
	value, _, isWhole := bsoncore.ReadValue(data, kind)
	switch {
	case !isWhole, kind == bsoncore.TypeBoolean && data[0] > 1:
		return 0, errMalformed
	case kind == bsoncore.TypeRegex:
		return len(value.Data), validText(value.Data)
	}
	return len(value.Data), nil
}

func validateBinary(data []byte, length int) (size int, err error) {
	if length < 0 || length > len(data)-5 {
		return 0, errMalformed
	}
	inner, _, hasInner := bsoncore.ReadInt32(data[5 : 5+length])
	if data[4] == bson.TypeBinaryBinaryOld && (!hasInner || int(inner) != length-4) {
		return 0, errMalformed
	}
	return 5 + length, nil
}

func validText(text []byte) error {
	if !utf8.Valid(text) {
		return errInvalidText
	}
	return nil
}
