import Type from 'typebox'
import { keyTypes } from '../crypto/block-cipher.ts'
import { macAlgorithms } from '../crypto/mac.ts'
import { pinBlockFormats } from '../crypto/pin-block.ts'
import {
  booleanSchema,
  defineEnum,
  defineInteger,
  defineIntegerEnum,
  defineList,
  defineOptions,
  defineSection,
  defineText,
  fieldNumberSchema,
} from './schema-types.ts'

/** A name appears in errors and logs, so it may not have 16 consecutive hex digits, which could be a clear key. */
export const keyNamePattern = '^(?!.*[0-9A-Fa-f]{16})[\\w.-]{1,40}$'

const keyName = defineText('the name of a key from "key import", not the key itself', keyNamePattern)

const dukptOptions = defineOptions({
  ksnField: fieldNumberSchema,
  workingKeyType: defineEnum(...keyTypes),
}).properties

/** The keys of an issuer, a listener or a profile. */
export const securityKeys = {
  mac: defineSection({
    algorithm: defineEnum(...macAlgorithms),
    key: keyName,
    ...defineOptions({
      padding: defineIntegerEnum(1, 2, 3),
      length: defineInteger(4, 32),
      encoding: defineEnum('binary', 'hex'),
      preHash: defineEnum('sha1', 'sha256'),
      fields: defineList(defineInteger(0, 191), 'a list of field numbers, with 0 for the MTI'),
      networkManagement: booleanSchema,
    }).properties,
    ...dukptOptions,
  }),
  pin: defineSection({
    key: keyName,
    format: Type.Optional(defineIntegerEnum(...pinBlockFormats)),
    ...dukptOptions,
  }),
  keyExchange: defineSection({
    kek: keyName,
    ...defineOptions({
      code: defineText('a network management code, such as "101"', '^[0-9A-Za-z]{1,6}$'),
      codeField: fieldNumberSchema,
      field: fieldNumberSchema,
      target: defineEnum('pin', 'mac'),
      format: defineEnum('ecb', 'tr31'),
      requestAtSignOn: booleanSchema,
      requestIntervalMs: defineInteger(1000, 366 * 86_400_000),
    }).properties,
  }),
}
