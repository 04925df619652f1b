export { convertFields, createFieldConverter, type FieldConverter } from './convert.ts'
export { padValue } from './padding.ts'
export {
  expandFields,
  findFieldSpec,
  getPathValue,
  normalizePath,
  type PathSpec,
  pickStoredValues,
} from './read-paths.ts'
export type { PathValues } from './types.ts'
export { omitPaths, packPathValues, setPathValues } from './write-paths.ts'
