export { decode, decodeResponse, encode } from './codec/index.ts'
export { parseTlv, type Tlv } from './codec/tlv.ts'
export {
  convertFields,
  createFieldConverter,
  expandFields,
  findFieldSpec,
  getPathValue,
  omitPaths,
  type PathValues,
  packPathValues,
  padValue,
  pickStoredValues,
  setPathValues,
} from './composite/index.ts'
export { explainUndecodable, suggestDialects } from './dialect/diagnostics.ts'
export { type Dialect, defineDialect, loadDialect } from './dialect/dialect.ts'
export type { DialectDefinition, FieldDefinition } from './dialect/schema.ts'
export { DecodeError, EncodeError } from './errors.ts'
export { maskCardData, maskFields, maskPan } from './masking/mask.ts'
export {
  expiryOf,
  type Fields,
  type Message,
  type OriginalData,
  originalData,
  panOf,
  parseOriginalData,
  replyTo,
  transmissionTime,
} from './message.ts'
export { asRepeat, isRepeat, isResponse, responseMti, withoutRepeat } from './mti.ts'
export {
  defaultFraming,
  type Frame,
  FrameSplitter,
  type Framing,
  FramingError,
  frameMessage,
  type Wire,
} from './transport/framing.ts'
