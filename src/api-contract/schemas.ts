// These schemas validate requests and generate /openapi.json.

export * from './event-schemas.ts'
export * from './list-schemas.ts'
export * from './request-schemas.ts'
export * from './response-schemas.ts'
export { instantHint } from './schema-builders.ts'
