// The files of one dataset: its data, perhaps its labels, and for genotypes their variants.

const isVariants = ({ name }) => /\.bim(\.gz)?$/i.test(name);
const isFamilies = ({ name }) => /\.fam(\.gz)?$/i.test(name);
const seemsLabels = ({ name }) => /(^|[^a-z])labels?([^a-z]|$)|(^|[_-])y[_.-]/i.test(name);

// Which is which, in whatever order they came. If their names do not tell, the labels are the smaller.
export function byRole(files) {
  const [variants, families] = [files.find(isVariants), files.find(isFamilies)];
  const [file, ...rest] = files
    .filter((each) => each !== variants && each !== families)
    .sort((one, other) => seemsLabels(one) - seemsLabels(other) || other.size - one.size);
  const [labels, surplus] = families ? [families, ...rest] : rest;
  return Object.fromEntries(Object.entries({ file, labels, variants, surplus }).filter(([, each]) => each));
}

export function checkRoles({ file, surplus }) {
  if (!file) throw new Error("file: choose a file of data first.");
  if (surplus) throw new Error("file: choose one file of data, and at most one of labels.");
}
