import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import { isAsyncFunction } from 'node:util/types'
import { normalizePath } from '../iso/composite/index.ts'
import { loadDialect } from '../iso/dialect/dialect.ts'
import { defaultFraming, findHeaderFormatError, type Wire } from '../iso/transport/framing.ts'
import { ProfileError, type ProfileModule, type ProfileSettings } from '../profiles/settings.ts'
import { readTextFile } from '../runtime/text-file.ts'
import { type Config, createConfigError } from './load-config.ts'
import { mergeMessages, mergeResponseTemplates, mergeValues } from './merge-profile.ts'
import {
  builtInProfilesByEdition,
  createLayer,
  findLayer,
  findOrigin,
  getOrigin,
  loadProfileLayers,
  MissingProfileError,
  type ProfileLayer,
} from './profile-files.ts'
import type { ProfileConfig } from './profile-schema.ts'
import { validateProfile } from './validate-profile.ts'

export interface ResolvedProfile {
  readonly layers: readonly ProfileLayer[]
  /** Every key, merged over all layers. */
  readonly values: ProfileConfig
  readonly settings: ProfileSettings
  readonly wire: Wire
}

/** Merges `entry` over the profile `nameOrPath`, if given. Layers that extend no built-in profile get that of their edition. */
export function resolveProfile(
  nameOrPath: string | undefined,
  baseDirectory: string,
  entry?: ProfileLayer,
): ResolvedProfile {
  const ownLayers = [
    ...(nameOrPath === undefined ? [] : loadProfileLayers(nameOrPath, baseDirectory)),
    ...(entry ? [entry] : []),
  ]
  const ownValues = mergeValues(ownLayers)
  const ownDialect = ownValues.dialect === undefined ? undefined : readKey(ownLayers, 'dialect', loadDialect)
  const edition = ownValues.edition ?? ownDialect?.edition ?? 1987
  const baseLayers = ownLayers[0]?.isBuiltIn
    ? []
    : loadProfileLayers(builtInProfilesByEdition[edition], baseDirectory)
  const layers = [...baseLayers, ...ownLayers]
  const values = mergeValues(layers)
  const dialect = ownDialect ?? readKey(layers, 'dialect', loadDialect)
  const settings = {
    ...values,
    dialect,
    cvvField: values.cvvField && normalizePath(dialect, values.cvvField),
    module: values.module === undefined ? undefined : readKey(layers, 'module', loadModule),
    timeZone: readKey(
      layers,
      'timeZone',
      (name) => Temporal.Now.zonedDateTimeISO(name).timeZoneId,
      'give an IANA name, such as America/Mexico_City',
    ),
    messages: mergeMessages(layers, dialect),
    response: mergeResponseTemplates(layers),
  } as ProfileSettings
  validateProfile(layers, settings)
  const framing = { ...defaultFraming, ...values.framing }
  const framingError = findHeaderFormatError(framing)
  if (framingError)
    throw new ProfileError(getOrigin(findLayer(layers, 'framing'), 'framing.headerFormat'), framingError)
  return { layers, values, settings, wire: { dialect, framing } }
}

/** Resolves the issuer's or listener's `entry`, which is at `key` in `config`. */
export function resolveEntryProfile(
  config: Config,
  key: string,
  entry: ProfileConfig & { profile?: string },
): ResolvedProfile {
  const { profile, extend, ...values } = entry
  if (profile !== undefined && extend !== undefined)
    throw createConfigError(config, `${key}.extend`, 'conflicts with profile; put it in the profile file')
  const directory = dirname(config.path)
  try {
    return resolveProfile(
      profile ?? extend,
      directory,
      createLayer({ file: config.path, key, isBuiltIn: false }, values, directory),
    )
  } catch (error) {
    if (!(error instanceof MissingProfileError)) throw error
    throw createConfigError(
      config,
      `${key}.${profile === undefined ? 'extend' : 'profile'}`,
      `cannot be used: ${error.message}`,
    )
  }
}

function readKey<Value>(
  layers: readonly ProfileLayer[],
  key: 'dialect' | 'module' | 'timeZone',
  read: (text: string) => Value,
  fix?: string,
): Value {
  try {
    return read(findLayer(layers, key).values[key] ?? '')
  } catch (error) {
    throw new ProfileError(findOrigin(layers, key), `cannot be used: ${fix ?? (error as Error).message}`)
  }
}

/** Node.js loads a module only once, so a reload must not appear to apply a changed one. */
const loadedModuleSources = new Map<string, string>()

function loadModule(path: string): ProfileModule {
  const source = readTextFile(path)
  if (loadedModuleSources.getOrInsert(path, source) !== source)
    throw new Error('its code has changed, which needs a restart')
  const module: ProfileModule = createRequire(import.meta.url)(path)
  for (const name of ['transformRequest', 'transformResponse'] as const)
    if (isAsyncFunction(module[name])) throw new Error(`${name} is async; return the message synchronously`)
  if (typeof module.transformRequest === 'function' || typeof module.transformResponse === 'function')
    return module
  throw new Error('it exports no function; export transformRequest, transformResponse or both')
}
