import Type, { type Static, type TSchema } from 'typebox'
import { headerFormats } from '../iso/transport/framing.ts'
import {
  type MessageName,
  messageNames,
  replacementAmounts,
  responseValueNames,
} from '../profiles/settings.ts'
import {
  booleanSchema,
  countSchema,
  defineEnum,
  defineInteger,
  defineIntegerEnum,
  defineList,
  defineOptions,
  defineSection,
  defineText,
  fieldNumberSchema,
  filePathSchema,
  timeoutSchema,
} from './schema-types.ts'
import { securityKeys } from './security-schema.ts'
import { statementSchema } from './statement-schema.ts'

const pathPattern = '^\\d{1,3}(\\.[^.\\s]+)*$'
const fieldNumbers = defineList(fieldNumberSchema, 'a list of field numbers')
const codes = defineList(
  defineText(
    'a two-character code, such as "05", or three digits in ISO 8583:1993',
    '^([0-9A-Za-z]{2}|\\d{3})$',
  ),
  'a list of codes',
)
const networkCode = defineText('three digits, such as "301"', '^\\d{3}$')
const hexBytes = defineText('bytes in hex, such as "49534F"', '^([0-9A-Fa-f]{2})+$')
const defineMti = (examples: string) => defineText(`four digits, such as ${examples}`, '^\\d{4}$')
const template = Type.Unknown()

const defineFields = <Value extends TSchema>(value: Value) =>
  Type.Unsafe<Record<string, Static<Value>>>({
    type: 'object',
    patternProperties: { [pathPattern]: value },
    additionalProperties: false,
    description: 'a section whose keys are field numbers or paths, such as 22 or 48.92',
  })

const defineKeys = <Name extends string, Value extends TSchema>(names: readonly Name[], value: Value) =>
  Type.Unsafe<Partial<Record<Name, Static<Value>>>>({
    ...defineOptions(Object.fromEntries(names.map((name) => [name, value]))),
  })

const message = defineOptions({
  mti: defineMti('"0200"'),
  fields: defineFields(template),
  replace: fieldNumbers,
})

const fixedValues = defineFields(defineText('text in quotes', '.'))

/** The settings that apply to issuers and listeners alike. */
const commonKeys = {
  extend: defineText("a built-in profile's name or a file's path"),
  edition: defineIntegerEnum(1987, 1993),
  dialect: defineText("a built-in dialect, such as iso87-ascii, iso87-bcd or iso87-ebcdic, or a file's path"),
  framing: defineOptions({
    length: defineEnum('binary2', 'binary4', 'bcd2', 'ascii4'),
    includesLength: booleanSchema,
    uncountedHeader: hexBytes,
    header: hexBytes,
    headerFormat: defineEnum(...headerFormats),
    trailer: hexBytes,
    echoKeepAlive: booleanSchema,
    tpdu: defineText('ten hex digits, such as "6000010000"', '^[0-9A-Fa-f]{10}$'),
  }),
  module: filePathSchema,
  timeZone: defineText('an IANA time zone, such as America/Mexico_City'),
  messages: defineKeys<MessageName | 'request', typeof message>(['request', ...messageNames], message),
  cvvField: defineText('a private field or subfield, such as 48 or 48.92', pathPattern),
  replacementAmount: defineEnum(...replacementAmounts),
  networkCodes: defineOptions({ signOn: networkCode, signOff: networkCode, echo: networkCode }),
  networkResponseCodes: defineOptions({ accepted: codes }),
  respondTo: defineList(
    defineSection({ mti: defineMti('"0620"'), match: Type.Optional(fixedValues), fields: fixedValues }),
    'a list of { mti, match, fields }',
  ),
  maxInFlight: defineInteger(1, 1_000_000),
  maxFrameBytes: defineInteger(64, 1_048_576),
  ...securityKeys,
}

export const issuerKeys = {
  ...commonKeys,
  confirm: defineEnum('inquiry', 'statement', 'totals'),
  cutover: defineText('a local time, such as "23:00"', '^([01]\\d|2[0-3])(:[0-5]\\d){1,2}$'),
  cutoverCode: networkCode,
  completePurchases: booleanSchema,
  statement: statementSchema,
  connections: defineInteger(1, 64),
  quietMs: defineInteger(0, 86_400_000),
  recheckMs: defineInteger(1, 30 * 86_400_000),
  acquirerId: defineText('1 to 11 digits', '^\\d{1,11}$'),
  purchaseMti: defineMti('0100 or 0200'),
  reversalMti: defineMti('0400 or 0420'),
  reversalFields: fieldNumbers,
  partialApprovalReversal: defineEnum('requested', 'approved'),
  response: defineKeys(responseValueNames, template),
  responseCodes: defineOptions({ approved: codes, partial: codes, declined: codes, uncertain: codes }),
  reversalResponseCodes: defineOptions({
    accepted: codes,
    notFound: codes,
    duplicate: codes,
    temporary: codes,
  }),
  inquiryResponseCodes: defineOptions({ found: codes, notFound: codes }),
  signOn: Type.Unsafe<boolean | 'host'>({
    enum: [true, false, 'host'],
    description: 'true or false, or host if the host signs on',
  }),
  echo: booleanSchema,
  minEchoIntervalMs: defineInteger(0, 86_400_000),
  matchKey: fieldNumbers,
  matchFields: fieldNumbers,
  echoMs: timeoutSchema,
  echoTimeoutMs: timeoutSchema,
  connectTimeoutMs: timeoutSchema,
  circuitDeadlines: countSchema,
  maxInFlight: defineInteger(1, 500_000),
  maxUnflushedBytes: defineInteger(1024, 2 ** 30),
  reversalConcurrency: defineInteger(1, 10_000),
  reversalTimeoutMs: timeoutSchema,
  maxUnansweredReversals: countSchema,
  minRepeatIntervalMs: defineInteger(0, 3_600_000),
  maxRepeats: countSchema,
}

export const listenerKeys = {
  ...commonKeys,
  deadlineMs: defineInteger(100, 60_000),
  acceptsPartial: booleanSchema,
  maxConnections: countSchema,
  halfFrameTimeoutMs: timeoutSchema,
}

/** One file may serve an issuer and a listener. Each reads its own keys. */
export const profileFileSchema = defineOptions({ ...listenerKeys, ...issuerKeys })

export type ProfileConfig = Static<typeof profileFileSchema>
export type MessageConfig = Static<typeof message>
