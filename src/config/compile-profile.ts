import { buildSampleMessages } from '../profiles/sample-messages.ts'
import { ProfileError, type ProfileSettings } from '../profiles/settings.ts'
import { TemplateProfile } from '../profiles/template-profile.ts'
import { builtInProfilesByEdition, findOrigin, getOrigin, type ProfileLayer } from './profile-files.ts'
import type { ResolvedProfile } from './resolve-profile.ts'

/** Compiles an issuer's profile, and validates it by building every message. Throws ProfileError. */
export function compileProfile(resolved: ResolvedProfile): TemplateProfile {
  const { settings, layers, values } = resolved
  try {
    return buildValidProfile(settings, values.matchKey)
  } catch (error) {
    if (settings.module) {
      // This throws if the templates fail on their own.
      compileProfile({ ...resolved, settings: { ...settings, module: undefined } })
      const { message } =
        error instanceof ProfileError && error.cause ? (error.cause as Error) : (error as Error)
      throw new ProfileError(
        findOrigin(layers, 'module'),
        `failed in transformRequest for a sample message: ${message}; return { mti, fields } for every message, with text that the dialect can encode`,
      )
    }
    throw error instanceof ProfileError && error.origin.isBuiltIn ? toSettingError(resolved, error) : error
  }
}

function buildValidProfile(settings: ProfileSettings, matchKey: readonly number[] = []): TemplateProfile {
  const profile = new TemplateProfile(settings)
  for (const [name, { fields }] of buildSampleMessages(profile, Date.now())) {
    const isMatchable = fields[11] !== undefined || (matchKey.includes(37) && fields[37] !== undefined)
    const origin = settings.messages[name].fields.get('11')?.origin
    if (!isMatchable && origin)
      throw new ProfileError(
        origin,
        `has no value in the ${name} message, so no response could be matched; send "{stan}", or put 37 in matchKey`,
      )
  }
  return profile
}

/** A built-in template fails only because of a user's setting, so the result names that setting. */
function toSettingError(resolved: ResolvedProfile, error: ProfileError): ProfileError {
  const {
    layers,
    settings: { dialect, cvvField },
  } = resolved
  if (error.origin.key === 'cvvField')
    return new ProfileError(
      findOrigin(layers, 'cvvField'),
      `is ${cvvField ?? `${dialect.cvvPath} by default`}, where dialect ${dialect.name} cannot encode a CVV; set cvvField to the private text field or subfield in which the host expects it`,
    )
  return createDialectError(resolved, `does not fit the ${error.message}`)
}

/** An error about the `dialect` key. If the dialect and the profile differ in edition, that replaces `problem`. */
export function createDialectError(
  { layers, settings: { dialect, edition } }: ResolvedProfile,
  problem: string,
): ProfileError {
  const origin = findOrigin(layers, 'dialect')
  return new ProfileError(
    origin.isBuiltIn ? getOrigin(layers.at(-1) as ProfileLayer, 'dialect') : origin,
    dialect.edition === edition
      ? problem
      : `is of ISO 8583:${dialect.edition}, but the profile is of ISO 8583:${edition}; use a ${edition} dialect, or a profile that extends ${builtInProfilesByEdition[dialect.edition]}`,
  )
}
