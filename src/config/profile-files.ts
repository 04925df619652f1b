import { existsSync, readdirSync, statSync } from 'node:fs'
import { dirname, extname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { builtInDialects } from '../iso/dialect/built-ins.ts'
import type { Origin } from '../profiles/settings.ts'
import { readTextFile } from '../runtime/text-file.ts'
import { type ProfileConfig, profileFileSchema } from './profile-schema.ts'
import { parseSettings, validateSettings } from './settings-file.ts'

/** The keys of one profile file, or of an issuer's or listener's entry. Paths in `values` are absolute. */
export interface ProfileLayer extends Origin {
  readonly values: ProfileConfig
}

export class MissingProfileError extends Error {}

export const builtInProfilesByEdition = { 1987: 'iso87', 1993: 'iso93' }

const builtInDirectory = fileURLToPath(new URL('../../profiles', import.meta.url))

const listBuiltInProfiles = (): string[] =>
  readdirSync(builtInDirectory).map((file) => file.replace(/\.yaml$/, ''))

/** The profile `nameOrPath` and those that it extends, the base first. */
export function loadProfileLayers(
  nameOrPath: string,
  baseDirectory: string,
  extendingPaths: string[] = [],
): ProfileLayer[] {
  const builtInName = listBuiltInProfiles().find((name) => name === nameOrPath.toLowerCase())
  const path = builtInName
    ? join(builtInDirectory, `${builtInName}.yaml`)
    : resolve(baseDirectory, nameOrPath)
  if (!existsSync(path) || statSync(path).isDirectory()) {
    const builtIns = extname(nameOrPath) === '' ? `, or one of ${listBuiltInProfiles().join(', ')}` : ''
    const problem = `there is no profile file ${path}; give a file's path${builtIns}`
    const extendingPath = extendingPaths.at(-1)
    throw extendingPath
      ? new Error(`${extendingPath}: extend cannot be used: ${problem}`)
      : new MissingProfileError(problem)
  }
  if (extendingPaths.includes(path))
    throw new Error(`circular extend: ${[...extendingPaths, path].join(' -> ')}`)
  const content = parseSettings(profileFileSchema, readTextFile(path), path)
  const { extend, ...values } = validateSettings(profileFileSchema, content, path)
  if (extend === undefined && Object.keys(values).length === 0)
    throw new Error(
      `${path}: the profile is empty; restore the file, or write "extend: iso87" for the defaults`,
    )
  const origin = {
    file: builtInName ? `built-in profile ${builtInName}` : path,
    key: '',
    isBuiltIn: builtInName !== undefined,
  }
  const baseLayers =
    extend === undefined ? [] : loadProfileLayers(extend, dirname(path), [...extendingPaths, path])
  return [...baseLayers, createLayer(origin, values, dirname(path))]
}

/** `directory` is where the relative paths in `values` start. */
export function createLayer(origin: Origin, values: ProfileConfig, directory: string): ProfileLayer {
  const { dialect, module } = values
  const isDialectFile = dialect !== undefined && !builtInDialects.has(dialect.toLowerCase())
  return {
    ...origin,
    values: {
      ...values,
      ...(isDialectFile && { dialect: resolve(directory, dialect) }),
      ...(module !== undefined && { module: resolve(directory, module) }),
    },
  }
}

export const getOrigin = ({ file, key, isBuiltIn }: ProfileLayer, subkey: string): Origin => ({
  file,
  key: key === '' ? subkey : `${key}.${subkey}`,
  isBuiltIn,
})

/** The last layer that sets `key`, or else the last of all. */
export const findLayer = (layers: readonly ProfileLayer[], key: keyof ProfileConfig): ProfileLayer =>
  layers.findLast(({ values }) => values[key] !== undefined) ?? (layers.at(-1) as ProfileLayer)

export const findOrigin = (layers: readonly ProfileLayer[], key: keyof ProfileConfig): Origin =>
  getOrigin(findLayer(layers, key), key)
