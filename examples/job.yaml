# From the checkout: MONGODB_URL=mongodb://127.0.0.1/shelter docload load --config examples/job.yaml
sources:
  - examples/data/pets_{index}.json.gz
to: ${MONGODB_URL}
collection: typed_pets
id: animalID
type:
  intake: date
max-rejects: 0.1%
