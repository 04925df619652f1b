import { encode } from '../iso/codec/encode.ts'
import { findFieldSpec } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import type { Edition } from '../iso/dialect/schema.ts'
import { EncodeError } from '../iso/errors.ts'
import { fieldPolicies } from '../iso/masking/sensitive-fields.ts'
import { getMessageClass } from '../iso/mti.ts'
import { getEdition } from '../profiles/editions/translate.ts'
import { buildFixedResponse } from '../profiles/network-management.ts'
import { type MessageName, type Origin, ProfileError, type ProfileSettings } from '../profiles/settings.ts'
import { builtInProfilesByEdition, findOrigin, getOrigin, type ProfileLayer } from './profile-files.ts'

/** The classes that each message's MTI may have. The others are requests, which authorize or post. */
const allowedClasses: Partial<Record<MessageName, readonly string[]>> = {
  reversal: ['reversal'],
  settlement: ['reconciliation'],
  signOn: ['networkManagement'],
  signOff: ['networkManagement'],
  echo: ['networkManagement'],
}

/** Checks what needs no compiled template. `settings` are the merged `layers`. Throws ProfileError. */
export function validateProfile(layers: readonly ProfileLayer[], settings: ProfileSettings): void {
  for (const layer of layers.filter(({ isBuiltIn }) => !isBuiltIn)) {
    validateLayer(layer, settings)
    validateFixedResponses(layer, settings)
  }
  validateMtis(settings)
  const networkCodes = new Set(Object.values(settings.networkCodes))
  if (networkCodes.size < 3)
    throw new ProfileError(
      findOrigin(layers, 'networkCodes'),
      'must give signOn, signOff and echo three different codes',
    )
  const cutoverOrigin = findOrigin(layers, 'cutoverCode')
  if (!cutoverOrigin.isBuiltIn && networkCodes.has(settings.cutoverCode ?? ''))
    throw new ProfileError(
      cutoverOrigin,
      `is ${settings.cutoverCode}, which networkCodes uses too; give each message its own code`,
    )
}

function validateLayer(layer: ProfileLayer, { dialect, cvvField = dialect.cvvPath }: ProfileSettings): void {
  const { values } = layer
  const fail = (key: string, problem: string): never => {
    throw new ProfileError(getOrigin(layer, key), problem)
  }
  for (const number of values.reversalFields ?? []) {
    const isStored = dialect.storedFields.has(number) && String(number) !== cvvField
    if (number !== 2 && number !== 14 && !isStored)
      fail(
        'reversalFields',
        `has ${number}, which is never stored; take it out, or mark it "stored: true" in the dialect if it holds no card data`,
      )
  }
  if (values.cvvField !== undefined && !isPrivatePath(dialect, values.cvvField))
    fail('cvvField', 'must be a private field or subfield of the dialect, such as 48 or 48.92')
  for (const key of ['responseCodes', 'reversalResponseCodes', 'inquiryResponseCodes'] as const) {
    const classByCode = new Map<string, string>()
    for (const [name, codes] of Object.entries(values[key] ?? {})) {
      for (const code of codes) {
        const firstName = classByCode.getOrInsert(code, name)
        if (firstName !== name) fail(key, `has ${code} in both ${firstName} and ${name}; keep one`)
      }
    }
  }
}

function isPrivatePath(dialect: Dialect, path: string): boolean {
  const { nonSensitiveFields, sensitiveFields } = fieldPolicies[dialect.edition]
  const number = Number.parseInt(path, 10)
  return (
    findFieldSpec(dialect, path) !== undefined &&
    !nonSensitiveFields.has(number) &&
    (path.includes('.') || !sensitiveFields.has(number))
  )
}

/** An MTI of the wrong class would make a reversal charge again, or leave its response unmatched. */
function validateMtis({ messages, edition }: ProfileSettings): void {
  for (const [name, { mti }] of Object.entries(messages)) {
    if (mti === undefined) continue
    const { value, origin } = mti
    const messageClass = getMessageClass(value) ?? ''
    const classes = allowedClasses[name as MessageName] ?? ['authorization', 'financial']
    const isAllowed =
      name === 'inquiry'
        ? !['financial', 'reversal', 'networkManagement'].includes(messageClass)
        : classes.includes(messageClass)
    assertRequestMti(value, origin, edition)
    if (!isAllowed)
      throw new ProfileError(
        origin,
        `is ${value}, which is not of the ${name} message's class; see "profile show"`,
      )
  }
}

function assertRequestMti(mti: string, origin: Origin, edition: Edition): void {
  if (!/^[01]\d[02]/.test(mti))
    throw new ProfileError(
      origin,
      `is ${mti}, which is not a request or an advice of ISO 8583:${edition}; correct it`,
    )
  if (getEdition(mti) !== edition)
    throw new ProfileError(
      origin,
      `is ${mti}, but the profile is of ISO 8583:${edition}; correct it, or extend ${builtInProfilesByEdition[getEdition(mti)]}`,
    )
}

/** Builds each `respondTo` response of `layer`. */
function validateFixedResponses(layer: ProfileLayer, { dialect, edition }: ProfileSettings): void {
  for (const [index, fixed] of (layer.values.respondTo ?? []).entries()) {
    const { mti, match = {} } = fixed
    const createError = (key: string, problem: string): ProfileError =>
      new ProfileError(getOrigin(layer, `respondTo[${index}].${key}`), problem)
    assertRequestMti(mti, getOrigin(layer, `respondTo[${index}].mti`), edition)
    if (['authorization', 'financial', 'reversal'].includes(getMessageClass(mti) ?? ''))
      throw createError(
        'mti',
        `is ${mti}, but a payment or a reversal cannot have a fixed response; remove it`,
      )
    const unknownPath = Object.keys(match).find((path) => findFieldSpec(dialect, path) === undefined)
    if (unknownPath !== undefined)
      throw createError(`match.${unknownPath}`, `is not in dialect ${dialect.name}; define it there`)
    try {
      encode(dialect, buildFixedResponse(dialect, fixed, { mti, fields: {} }))
    } catch (error) {
      if (!(error instanceof EncodeError)) throw error
      throw createError('fields', `cannot be encoded: ${error.message}; correct the value or the dialect`)
    }
  }
}
